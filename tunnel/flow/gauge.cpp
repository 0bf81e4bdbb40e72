#include "tunnel/flow/gauge.hpp"

#include "tunnel/flow/sender.hpp"

namespace shortpipe::tunnel {
namespace {

// A loss-based sender that fills its leg loses a packet at least this often.
constexpr Duration kLossCounts = 5s;
// Below this, a flow is not worth a system call each second.
constexpr Bytes kWorthALook = 16_KiB;

// Of those that have been full, the slowest.
const SegmentState* narrowest_segment(const Channel& channel) {
  const Route& route = channel.route->segments();
  const std::vector<NodeId>& nodes = channel.route->state().nodes;
  const SegmentState* narrowest = nullptr;
  for (size_t hop = 0; hop < std::min(route.size(), nodes.size()); ++hop) {
    const SegmentState* out = channel.mesh.topology().find(nodes[hop], route[hop]);
    if (out != nullptr && out->was_full && (narrowest == nullptr || out->capacity < narrowest->capacity))
      narrowest = out;
  }
  return narrowest;
}

Limit limit_on_chain(const Channel& channel, const Sender& sender, Rate rate) {
  const Route& route = channel.route->segments();
  if (channel.mesh.queue_of(route).is_at_ceiling(channel.account)) return {Limit::kClass, route[0]};
  const SegmentState* narrowest = narrowest_segment(channel);
  // All that it may hold is needed just to cross the chain, so none of it can be waiting for a segment.
  const bool has_none_to_spare =
      std::min(sender.granted(), sender.spared()) < rate * 1.5 * channel.route->state().transit_time;
  if (has_none_to_spare && (narrowest == nullptr || rate < narrowest->capacity * 0.8))
    return {sender.granted() < sender.spared() ? Limit::kReceivingMemory : Limit::kSendingMemory};
  // A ceiling that is a share bites wherever the route is narrowest.
  const std::optional<Portion> ceiling = channel.context.class_of(channel.account.traffic_class).max;
  return {ceiling && ceiling->is_share() ? Limit::kClass : Limit::kSegment,
          narrowest != nullptr ? narrowest->id : route[0]};
}

std::optional<Limit> whole_limit(Rate rate, const Limit& at_sender, Limit::Kind at_receiver) {
  if (at_receiver != Limit::kSendingProgram) return Limit{at_receiver};
  return rate > Rate() || at_sender != Limit() ? std::optional(at_sender) : std::nullopt;
}

}  // namespace

void Gauge::note(Time now, bool is_starved, bool is_blocked) {
  const Duration span = now - std::exchange(noted_at_, now);
  if (std::exchange(is_starved_, is_starved)) starved_for_ += span;
  if (std::exchange(is_blocked_, is_blocked)) blocked_for_ += span;
}

bool Gauge::judge(const Channel& channel, Leg& leg, const Sender& sender, Bytes received) {
  const Time now = channel.context.now;
  const Duration span = rates_.update(now, {sender.buffer().acknowledged()}, received);
  if (span == 0s) return false;
  note(now, is_starved_, is_blocked_);
  // A program with a window of its own sends in bursts, each of which fills the chain for a moment.
  const bool was_starved = std::exchange(starved_for_, {}) > span / 3;
  const bool was_blocked = std::exchange(blocked_for_, {}) > span / 2;

  Limits found{.sending = was_starved ? Limit() : limit_on_chain(channel, sender, rates_.sending())};
  const bool is_sending = rates_.sending() * span > kWorthALook;
  if (was_blocked || (was_starved && is_sending)) {
    const Leg::Health health = leg.health();
    if (std::exchange(arrived_out_of_order_, health.arrived_out_of_order) != health.arrived_out_of_order)
      lost_at_ = now;
    if (was_starved && is_sending && now - lost_at_ < kLossCounts) found.sending.kind = Limit::kSendingLeg;
    const Duration closed_for =
        health.window_closed_for - std::exchange(window_closed_for_, health.window_closed_for);
    if (was_blocked)
      found.receiving = closed_for > span / 2 ? Limit::kReceivingProgram : Limit::kReceivingLeg;
  }
  return std::exchange(own_, found) != found;
}

void Gauge::report(const Channel& channel, FlowSnapshot& flow) const {
  flow.sending_rate = rates_.sending();
  flow.receiving_rate = rates_.receiving();
  const NodeState* other = channel.mesh.topology().find(channel.edge);
  if (other == nullptr || !other->has(kTellsLimits) || !flow.has_route) return;
  flow.sending_limit = whole_limit(rates_.sending(), own_.sending, theirs_.receiving);
  flow.receiving_limit = whole_limit(rates_.receiving(), theirs_.sending, own_.receiving);
}

}  // namespace shortpipe::tunnel
