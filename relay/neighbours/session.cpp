#include "relay/neighbours/session.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::relay {

using Fault = SecureLane::Fault;

Session::Session(Shared& shared, const MakeLane& make_lane, std::optional<Wanted> dialled, Ended ended)
    : shared_(shared),
      dialled_(std::move(dialled)),
      ended_(std::move(ended)),
      segment_(dialled_ ? std::optional(dialled_->segment) : std::nullopt),
      lane_(make_lane(*this)) {}

Session::~Session() { detach(); }

void Session::detach() {
  if (std::exchange(attached_, false)) shared_.node.detach(*segment_, *lane_);
}

bool Session::fits(const LinkPlans& plans) const {
  if (!segment_) return true;
  const auto plan = plans.find(*segment_);
  return plan != plans.end() && plan->second.binding == shared_.plans.at(*segment_).binding &&
         (!key_ || plan->second.welcomes(*key_));
}

// Until its HELLO, a neighbour that dials is put down to the first of its segments.
bool Session::is_welcome(const PublicKey& key) {
  for (const auto& [id, plan] : shared_.plans) {
    if (!plan.welcomes(key) || (dialled_ && id != dialled_->segment)) continue;
    key_ = key;
    segment_ = id;
    return true;
  }
  return false;
}

void Session::on_secured() {
  if (!key_) return lane_->close(Fault::kUnknownKey, "it showed no key");
  if (!dialled_) return;
  dialled_->on_secured();
  say_hello(dialled_->lane);
}

void Session::say_hello(uint8_t lane, const tunnel::Hello* answered) {
  lane_->send_urgent(shared_.node.hello(*segment_, lane, answered));
  lane_->flush();
}

void Session::on_frame(tunnel::Frame frame) {
  if (!in_use()) return on_hello(frame);
  if (!shared_.node.receive(*segment_, std::move(frame)))
    lane_->close(Fault::kBadFrame, "it sent an invalid frame");
}

// One that overtakes the HELLO is lost, as any datagram may be.
void Session::on_datagram(ByteView datagram) {
  if (in_use() && !shared_.node.receive_datagram(*segment_, datagram))
    lane_->close(Fault::kBadFrame, "it sent an invalid datagram");
}

void Session::on_hello(const tunnel::Frame& frame) {
  const auto hello =
      frame.type == tunnel::FrameType::kHello ? tunnel::decode<tunnel::Hello>(frame.body) : std::nullopt;
  if (!hello) return lane_->close(Fault::kBadFrame, "it did not begin with HELLO");
  if (!dialled_) {
    const auto named = shared_.plans.find(hello->segment);
    if (named != shared_.plans.end() && named->second.welcomes(*key_)) segment_ = named->first;
    // The answer goes out even before a refusal, so that the dialler sees a mismatch too.
    say_hello(hello->lane, &*hello);
    const std::optional<std::string>& interface = shared_.plans.at(*segment_).binding.interface;
    if (segment_ == hello->segment && interface && !lane_->bind_to_interface(*interface))
      return lane_->close(Fault::kClosed, "this host has no interface " + *interface);
  }
  if (!lane_->has_urgent_room()) return lane_->close(Fault::kClosed, "it does not read");
  if (const auto refusal = shared_.node.attach(*segment_, *lane_, *hello))
    return lane_->close(Fault::kBadHandshake, *refusal);
  attached_ = true;
  lane_->admit();
}

void Session::on_closed(Fault fault, const std::string& why) {
  const Ending ending{fault, why, segment_, in_use(), lane_->transport()};
  detach();
  std::exchange(ended_, nullptr)(ending);
}

}  // namespace shortpipe::relay
