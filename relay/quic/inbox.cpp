#include "relay/quic/inbox.hpp"

namespace shortpipe::relay::quic {

// The two lowest bits of a stream's number tell its kind.
static bool is_first(int64_t stream) { return stream >> 2 == 0; }

void Inbox::add(int64_t stream, ByteView bytes, bool is_end) {
  if (error_ != nullptr || (bytes.empty() && !unfinished_.contains(stream))) return;
  tunnel::FrameDecoder& decoder = unfinished_.try_emplace(stream, memory_).first->second;
  owed_ -= decoder.awaited();
  std::optional<tunnel::Frame> frame = decoder.next(bytes);
  owed_ += decoder.awaited();

  error_ = decoder.error();
  if (error_ == nullptr && (!bytes.empty() || (is_end && !frame))) error_ = "a stream that is not one frame";
  if (owed_ > kMostUnfinished.count) error_ = "too many unfinished frames";
  if (!frame) return;
  unfinished_.erase(stream);
  if (!greeted_) owed_ += frame->wire_size() + Slice::kBookkeeping;
  ready_.insert(is_first(stream) ? ready_.begin() : ready_.end(), std::move(*frame));
  if (is_first(stream) && !std::exchange(greeted_, true)) {
    for (const tunnel::Frame& held : ready_) owed_ -= held.wire_size() + Slice::kBookkeeping;
  }
}

std::vector<tunnel::Frame> Inbox::take_frames() {
  return greeted_ && error_ == nullptr ? std::exchange(ready_, {}) : std::vector<tunnel::Frame>();
}

}  // namespace shortpipe::relay::quic
