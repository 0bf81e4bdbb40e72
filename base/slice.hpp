#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "base/units.hpp"

namespace shortpipe {

using ByteView = std::span<const uint8_t>;
using Space = std::span<uint8_t>;

// Counts the bytes that a node holds. It never refuses: whoever takes in data asks `free` first.
class MemoryBudget {
 public:
  explicit MemoryBudget(Bytes limit) : limit_(limit.count) {}

  void set_limit(Bytes limit) { limit_ = limit.count; }
  uint64_t limit() const { return limit_; }
  uint64_t used() const { return used_; }
  uint64_t free() const { return used_ < limit_ ? limit_ - used_ : 0; }

 private:
  friend class Slice;
  uint64_t limit_;
  uint64_t used_ = 0;
};

// Immutable bytes, shared within one thread, and charged to a budget for as long as any copy lives.
class Slice {
 public:
  // The queue entry that holds a slice costs memory too, which matters when the slices are tiny.
  static constexpr size_t kBookkeeping = 256;

  Slice() = default;
  Slice(ByteView bytes, MemoryBudget& budget);
  // For the one writer that fills it in before anyone else sees it.
  static std::pair<Slice, Space> allocate(size_t size, MemoryBudget& budget);

  Slice(const Slice& other) : block_(other.block_) {
    if (block_ != nullptr) ++block_->owners;
  }
  Slice(Slice&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Slice& operator=(Slice other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Slice() {
    if (block_ != nullptr && --block_->owners == 0) release();
  }

  size_t size() const { return block_ != nullptr ? block_->size : 0; }
  ByteView view() const {
    return block_ != nullptr ? ByteView(reinterpret_cast<const uint8_t*>(block_ + 1), block_->size)
                             : ByteView();
  }

 private:
  struct Block {
    MemoryBudget* budget;
    uint32_t size;
    uint32_t owners;
  };

  void release();

  Block* block_ = nullptr;
};

}  // namespace shortpipe
