#include "tunnel/segment/feed.hpp"

#include "tunnel/segment/quic_carrier.hpp"

namespace shortpipe::tunnel {

std::optional<Frame> Feed::next(bool express, bool bulk) {
  for (;;) {
    std::optional<Frame> frame = express ? queue_.pop_express(kinds_) : std::nullopt;
    if (!frame && bulk) frame = next_bulk();
    if (!frame || prepare(*frame)) return frame;
  }
}

// Sealed only now, a frame waits as a reference to its flow's own bytes, and can still be merged, cut or
// marked.
bool Feed::prepare(Frame& frame) {
  if (frame.type == FrameType::kData && frame.hop == 0) served_.push_back(frame.flow);
  return !frame.awaits_seal || context_.seal(frame);
}

std::optional<Frame> Feed::next_bulk() {
  if (datagrams_ == nullptr) return queue_.pop_bulk(kinds_);
  for (;;) {
    std::optional<Frame> frame = queue_.pop_bulk({.packets = datagrams_->has_room()});
    if (!frame || !frame->goes_in_datagram()) return frame;
    if (prepare(*frame)) datagrams_->send(*frame, false);
  }
}

}  // namespace shortpipe::tunnel
