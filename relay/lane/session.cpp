#include "relay/lane/session.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::relay {

using Fault = TcpLane::Fault;

Session::Session(TcpLane::Shared& shared, tunnel::Node& node, os::Fd socket,
                 std::optional<uint8_t> dialled_lane, SegmentOfKey segment_of_key, Ended ended)
    : node_(node),
      dialled_lane_(dialled_lane),
      segment_of_key_(std::move(segment_of_key)),
      ended_(std::move(ended)),
      lane_(shared, std::move(socket), dialled_lane ? Tls::Role::kClient : Tls::Role::kServer, *this) {}

Session::~Session() {
  if (in_use_) segment_->detach(lane_);
}

bool Session::is_welcome(const config::PublicKey& key) {
  segment_ = segment_of_key_(key);
  return segment_ != nullptr;
}

void Session::on_secured() {
  if (segment_ == nullptr) return lane_.close(Fault::kUnknownKey, "it showed no key");
  if (dialled_lane_) say_hello(*dialled_lane_);
}

void Session::say_hello(uint8_t lane) {
  lane_.send(segment_->hello(lane));
  lane_.flush();
}

void Session::on_frame(tunnel::Frame frame) {
  if (!in_use_) return on_hello(frame);
  if (!node_.receive(*segment_, std::move(frame))) lane_.close(Fault::kBadFrame, "it sent an invalid frame");
}

void Session::on_hello(const tunnel::Frame& frame) {
  const auto hello =
      frame.type == tunnel::FrameType::kHello ? tunnel::decode<tunnel::Hello>(frame.body) : std::nullopt;
  if (!hello) return lane_.close(Fault::kBadFrame, "it did not begin with HELLO");
  // The answer goes out even before a refusal, so that the dialler sees a mismatch of versions too.
  if (!dialled_lane_) say_hello(hello->lane);
  if (!lane_.has_room()) return lane_.close(Fault::kClosed, "it does not read");
  if (const auto refusal = segment_->attach(lane_, *hello))
    return lane_.close(Fault::kBadHandshake, *refusal);
  in_use_ = true;
  lane_.admit();
}

void Session::on_closed(Fault fault, const std::string& why) {
  const Ending ending{fault, why, segment_, std::exchange(in_use_, false)};
  if (ending.was_in_use) segment_->detach(lane_);
  std::exchange(ended_, nullptr)(ending);
}

}  // namespace shortpipe::relay
