#include "base/slice.hpp"

#include <algorithm>
#include <new>

namespace shortpipe {

Slice::Slice(ByteView bytes, MemoryBudget& budget) {
  auto [slice, space] = allocate(bytes.size(), budget);
  std::copy_n(bytes.data(), bytes.size(), space.data());
  std::swap(block_, slice.block_);
}

std::pair<Slice, Space> Slice::allocate(size_t size, MemoryBudget& budget) {
  if (size == 0) return {};
  Slice slice;
  slice.block_ = new (operator new(sizeof(Block) + size)) Block{&budget, static_cast<uint32_t>(size), 1};
  budget.used_ += size + kBookkeeping;
  const std::span space(reinterpret_cast<uint8_t*>(slice.block_ + 1), size);
  return {std::move(slice), space};
}

void Slice::release() {
  block_->budget->used_ -= block_->size + kBookkeeping;
  operator delete(block_);
}

}  // namespace shortpipe
