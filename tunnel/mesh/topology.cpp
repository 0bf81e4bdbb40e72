#include "tunnel/mesh/topology.hpp"

#include "tunnel/limits.hpp"

namespace shortpipe::tunnel {

// Whether two states differ in more than measurements.
static bool differ_in_shape(const NodeState& a, const NodeState& b) {
  const auto alike = [](const SegmentState& x, const SegmentState& y) {
    return x.id == y.id && x.up == y.up && x.breaks == y.breaks;
  };
  return a.incarnation != b.incarnation || !std::ranges::equal(a.segments, b.segments, alike);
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

RouteState Topology::follow(NodeId from, const Route& route) const {
  RouteState sum{.up = true, .nodes = {from}};
  for (const SegmentId segment : route) {
    const NodeId here = sum.nodes.back();
    const SegmentState* out = find(here, segment);
    sum.up = sum.up && is_up(here, segment);
    if (out == nullptr) break;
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
