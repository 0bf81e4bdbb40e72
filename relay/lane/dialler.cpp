#include "relay/lane/dialler.hpp"

#include "relay/lane/lane_socket.hpp"

namespace shortpipe::relay {

// Three SYNs. Starting afresh finds a returning peer sooner than the kernel's longer and longer waits.
constexpr Duration kConnectPatience = 2500ms;
constexpr Duration kFirstBackOff = 100ms;
constexpr Duration kLongestBackOff = 1s;

Dialler::Dialler(TcpLane::Shared& shared, tunnel::Node& node, tunnel::Segment& segment, Plan plan,
                 Session::Ended report)
    : shared_(shared), node_(node), segment_(segment), plan_(std::move(plan)), report_(std::move(report)) {}

void Dialler::maintain() {
  // A lane that the tuner no longer uses stays open, and warm, until it breaks.
  const size_t wanted = 1 + (segment_.up() ? segment_.bulk_lanes_wanted() : 1);
  if (slots_.size() < wanted) slots_.resize(wanted);
  for (size_t lane = 0; lane < wanted; ++lane) {
    Slot& slot = slots_[lane];
    if (!slot.connector && !slot.session && node_.context().now >= slot.retry_at)
      dial(slot, static_cast<uint8_t>(lane));
  }
}

void Dialler::dial(Slot& slot, uint8_t lane) {
  const auto prepare = [this](const os::Fd& socket) { prepare_lane_socket(socket, plan_.bypass_tun); };
  const auto segment_of_key = [this](const config::PublicKey& key) {
    return std::ranges::find(plan_.keys, key) != plan_.keys.end() ? &segment_ : nullptr;
  };
  const auto connected = [this, &slot, lane, segment_of_key](Connector::Result result) {
    slot.connector.reset();
    if (!result.socket) {
      return on_ended(
          slot, {TcpLane::Fault::kClosed, "cannot reach " + to_string(plan_.address) + ": " + result.why});
    }
    slot.session =
        std::make_unique<Session>(shared_, node_, std::move(result.socket), lane, segment_of_key,
                                  [this, &slot](const Session::Ending& ending) { on_ended(slot, ending); });
  };
  slot.connector =
      std::make_unique<Connector>(shared_.loop, plan_.address, kConnectPatience, prepare, connected);
}

void Dialler::on_ended(Slot& slot, const Session::Ending& ending) {
  slot.back_off =
      ending.was_in_use ? kFirstBackOff : std::clamp(2 * slot.back_off, kFirstBackOff, kLongestBackOff);
  slot.retry_at = node_.context().now + slot.back_off;
  slot.session.reset();
  report_({ending.fault, ending.why, &segment_, ending.was_in_use});
}

}  // namespace shortpipe::relay
