#pragma once

#include <map>

#include "base/slice.hpp"

namespace shortpipe::tunnel {

// The bytes that were read from a leg and that the far edge has not yet acknowledged.
class SendBuffer {
 public:
  uint64_t acknowledged() const { return acknowledged_; }
  uint64_t next() const { return next_; }
  uint64_t end() const { return end_; }
  uint64_t held() const { return end_ - acknowledged_; }
  uint64_t bookkeeping() const { return chunks_.size() * Slice::kBookkeeping; }
  uint64_t in_flight() const { return next_ - std::min(next_, acknowledged_); }
  bool has_unsent() const { return next_ < end_; }

  const std::map<uint64_t, Slice>& chunks() const { return chunks_; }

  // For a hand-over. The chunks follow in order, and count as sent.
  void fields(auto& io) {
    io(acknowledged_, end_);
    if (io.is_reading()) next_ = end_;
  }
  void resume_chunk(uint64_t offset, Slice chunk) {
    chunks_.emplace_hint(chunks_.end(), offset, std::move(chunk));
  }

  void append(Slice chunk) {
    const uint64_t offset = std::exchange(end_, end_ + chunk.size());
    chunks_.emplace_hint(chunks_.end(), offset, std::move(chunk));
  }

  // The chunk at `next`, which moves past it.
  const Slice& take() {
    const Slice& chunk = chunks_.at(next_);
    next_ += chunk.size();
    return chunk;
  }

  // The same, for a caller that keeps it until it has arrived.
  Slice take_away() {
    Slice chunk = take();
    chunks_.erase(next_ - chunk.size());
    return chunk;
  }

  // Cuts the chunk at `next` into pieces of at most this size. Receivers take chunks that overlap.
  void cut_next(size_t most, MemoryBudget& memory) {
    const Slice whole = chunks_.at(next_);
    if (whole.size() <= most) return;
    for (size_t start = 0; start < whole.size(); start += most)
      chunks_[next_ + start] =
          Slice(whole.view().subspan(start, std::min(most, whole.size() - start)), memory);
  }

  // Returns how many bytes this acknowledges for the first time.
  uint64_t acknowledge(uint64_t offset) {
    if (offset <= acknowledged_ || offset > end_) return 0;
    while (!chunks_.empty() && chunks_.begin()->first + chunks_.begin()->second.size() <= offset) {
      chunks_.erase(chunks_.begin());
    }
    next_ = std::max(next_, chunks_.empty() ? end_ : chunks_.begin()->first);
    return offset - std::exchange(acknowledged_, offset);
  }

  // Goes back to the chunk that holds `offset`, or to the oldest. Returns how far back that was.
  uint64_t rewind(uint64_t offset) {
    if (chunks_.empty() || offset >= next_) return 0;
    const auto after = chunks_.upper_bound(offset);
    const uint64_t start = (after == chunks_.begin() ? after : std::prev(after))->first;
    return std::exchange(next_, start) - start;
  }

 private:
  std::map<uint64_t, Slice> chunks_;  // by offset
  uint64_t acknowledged_ = 0;
  uint64_t next_ = 0;
  uint64_t end_ = 0;
};

}  // namespace shortpipe::tunnel
