#include "tunnel/mesh/topology.hpp"

#include "tunnel/limits.hpp"

namespace shortpipe::tunnel {

// Whether two states differ in more than measurements.
static bool differ_in_shape(const NodeState& a, const NodeState& b) {
  return a.incarnation != b.incarnation || a.leaving != b.leaving ||
         !std::ranges::equal(a.segments, b.segments, {}, &SegmentState::shape, &SegmentState::shape);
}

bool Topology::learn(const NodeState& state) {
  const NodeState* known = find(state.node);
  if (known != nullptr ? state.sequence <= known->sequence : states_.size() >= kMaxNodes) return false;
  if (known == nullptr || differ_in_shape(*known, state)) ++version_;
  states_[state.node] = state;
  return true;
}

const NodeState* Topology::find(NodeId node) const {
  const auto found = states_.find(node);
  return found == states_.end() ? nullptr : &found->second;
}

const SegmentState* Topology::find(NodeId node, SegmentId segment) const {
  const NodeState* state = find(node);
  if (state == nullptr) return nullptr;
  const auto found = std::ranges::find(state->segments, segment, &SegmentState::id);
  return found == state->segments.end() ? nullptr : &*found;
}

bool Topology::is_up(NodeId from, SegmentId segment) const {
  const SegmentState* out = find(from, segment);
  const SegmentState* back = out != nullptr ? find(out->peer, segment) : nullptr;
  return back != nullptr && out->up && back->up;
}

std::optional<Hop> Topology::hop(const NodeState& from, const SegmentState& out, bool in_transit) const {
  const SegmentState* back = find(out.peer, out.id);
  if (back == nullptr || back->peer != from.node || !out.up || !back->up) return std::nullopt;
  Drawback drawback = out.standby || back->standby ? Drawback::kStandby : Drawback::kNone;
  if (in_transit && from.leaving) drawback = Drawback::kLeaving;
  if (out.silent || back->silent) drawback = Drawback::kSilent;
  return Hop{out.id,
             out.peer,
             Cost::of(out, *back),
             drawback,
             out.degraded || back->degraded,
             out.settling || back->settling};
}

std::vector<Hop> Topology::hops_from(NodeId node, bool in_transit) const {
  std::vector<Hop> hops;
  const NodeState* state = find(node);
  if (state == nullptr) return hops;
  for (const SegmentState& out : state->segments) {
    if (const auto found = hop(*state, out, in_transit)) hops.push_back(*found);
  }
  return hops;
}

RouteState Topology::follow(NodeId from, const Route& route) const {
  RouteState sum{.up = true, .nodes = {from}};
  for (const SegmentId segment : route) {
    const NodeId here = sum.nodes.back();
    const SegmentState* out = find(here, segment);
    const std::optional<Hop> step = out != nullptr ? hop(*find(here), *out, here != from) : std::nullopt;
    sum.up = sum.up && step;
    if (out == nullptr) break;
    if (step) {
      sum.cost = sum.cost + step->cost;
      sum.drawback = std::max(sum.drawback, step->drawback);
      sum.degraded = sum.degraded || step->degraded;
      sum.settling = sum.settling || step->settling;
    }
    sum.bottleneck = here == from ? out->capacity : std::min(sum.bottleneck, out->capacity);
    // Slow start doubles the rate about three times while a measurement is on its way to the edge.
    const Rate hoped = out->was_full ? out->capacity : out->capacity * 8 + 30_mbit;
    sum.ceiling = here == from ? hoped : std::min(sum.ceiling, hoped);
    sum.nodes.push_back(out->peer);
    sum.min_rtt += out->min_rtt;
    const SegmentState* back = find(out->peer, segment);
    if (back == nullptr) break;
    sum.transit_time += out->transit_time;
    sum.epoch = hash_of(
        {sum.epoch, find(here)->incarnation, out->breaks, find(out->peer)->incarnation, back->breaks});
  }
  return sum;
}

}  // namespace shortpipe::tunnel
