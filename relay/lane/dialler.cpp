#include "relay/lane/dialler.hpp"

#include "relay/lane/lane_socket.hpp"

namespace shortpipe::relay {

// Three SYNs. Starting afresh finds a returning peer sooner than the kernel's longer and longer waits.
constexpr Duration kConnectPatience = 2500ms;
constexpr Duration kFirstBackOff = 100ms;
constexpr Duration kLongestBackOff = 1s;

void Dialler::maintain() {
  // A lane that the tuner no longer uses stays open, and warm, until it breaks.
  const size_t wanted = 1 + (segment_.up() ? segment_.bulk_lanes_wanted() : 1);
  if (slots_.size() < wanted) slots_.resize(wanted);
  for (size_t lane = 0; lane < wanted; ++lane) {
    Slot& slot = slots_[lane];
    // With another version of the file, the peer may have dialled it.
    if (!slot.connector && !slot.session && !segment_.has_lane(lane) &&
        home_.node.context().now >= slot.retry_at)
      dial(slot, static_cast<uint8_t>(lane));
  }
}

void Dialler::close_misfits(const LinkPlans& plans) {
  for (Slot& slot : slots_) {
    if (slot.session && !slot.session->fits(plans)) slot.session.reset();
  }
}

void Dialler::dial(Slot& slot, uint8_t lane) {
  const LinkPlan::Way way = home_.plans.at(segment_.id()).way;
  const auto prepare = [this, way](const os::Fd& socket) {
    prepare_lane_socket(socket, home_.bypass_tun);
    if (const uint16_t size = segment_.max_segment_size()) limit_segment_size(socket, size);
    return !way.interface || bind_to_interface(socket, *way.interface);
  };
  const auto connected = [this, &slot, lane, way](Connector::Result result) {
    slot.connector.reset();
    if (!result.socket) {
      const std::string place = to_string(*way.dial) + (way.interface ? " by " + *way.interface : "");
      return on_ended(slot,
                      {TcpLane::Fault::kClosed, "cannot reach " + place + ": " + result.why, segment_.id()});
    }
    slot.session =
        std::make_unique<Session>(home_, std::move(result.socket), Session::Wanted{segment_.id(), lane},
                                  [this, &slot](const Session::Ending& ending) { on_ended(slot, ending); });
  };
  slot.connector =
      std::make_unique<Connector>(home_.lanes.loop, *way.dial, kConnectPatience, prepare, connected);
}

void Dialler::on_ended(Slot& slot, const Session::Ending& ending) {
  slot.back_off =
      ending.was_in_use ? kFirstBackOff : std::clamp(2 * slot.back_off, kFirstBackOff, kLongestBackOff);
  slot.retry_at = home_.node.context().now + slot.back_off;
  slot.session.reset();
  report_(ending);
}

}  // namespace shortpipe::relay
