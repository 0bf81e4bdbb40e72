#include "lab/delay_line.hpp"

namespace shortpipe::lab {
namespace {

// A link with no cap has no queue to bound what it holds.
constexpr Bytes kMostHeld = 1024_MiB;

}  // namespace

std::span<uint8_t> DelayLine::room() {
  if (blocks_.empty() ||
      blocks_.back()->used + tunnel::SuperPacket::kMaxSize > blocks_.back()->bytes.size()) {
    if (spare_blocks_.empty()) spare_blocks_.push_back(std::make_unique_for_overwrite<Block>());
    blocks_.push_back(std::move(spare_blocks_.back()));
    spare_blocks_.pop_back();
    blocks_.back()->used = 0;
  }
  return std::span(blocks_.back()->bytes).subspan(blocks_.back()->used, tunnel::SuperPacket::kMaxSize);
}

void DelayLine::send(Instant now, size_t size) {
  if (blocks_.size() * sizeof(Block) > kMostHeld.count) return;
  Block& block = *blocks_.back();
  const tunnel::SuperPacket packet(std::span(block.bytes).subspan(block.used, size));
  const size_t runs_before = runs_.size();
  std::optional<Instant> run_start;
  for (size_t piece = 0; piece < packet.pieces(); ++piece) {
    const std::optional<Instant> arrival = model_.send(now, packet.wire_size(piece));
    if (arrival && run_start && *arrival - *run_start <= kLongestRun) {
      runs_.back().arrival = *arrival;
      ++runs_.back().count;
    } else {
      run_start = arrival;
      if (arrival) runs_.push_back({*arrival, &block, packet, piece, 1});
    }
  }
  if (runs_.size() > runs_before) block.used += size;
}

std::optional<Instant> DelayLine::next_arrival() const {
  if (runs_.empty()) return std::nullopt;
  return runs_.front().arrival;
}

tunnel::SuperPacket::Part DelayLine::receive() {
  const Run run = runs_.front();
  runs_.pop_front();
  for (; blocks_.front().get() != run.block; blocks_.pop_front()) {
    spare_blocks_.push_back(std::move(blocks_.front()));
  }
  return run.packet.part(run.first, run.count, headers_);
}

}  // namespace shortpipe::lab
