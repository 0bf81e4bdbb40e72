#include "tunnel/mesh/topology.hpp"

#include <utility>

#include "tunnel/tuning/meter.hpp"

namespace shortpipe::tunnel {

static Drawback drawback_in_file(const SegmentState& state) {
  if (state.metered) return Drawback::kMetered;
  return state.standby ? Drawback::kStandby : Drawback::kNone;
}

void Topology::replace(NodeState state) {
  const auto [entry, added] = states_.try_emplace(state.node);
  NodeState& known = entry->second;
  if (added || known.incarnation != state.incarnation || known.leaving != state.leaving ||
      known.signer != state.signer ||
      !std::ranges::equal(known.segments, state.segments, {}, &SegmentState::shape, &SegmentState::shape))
    ++version_;
  known = std::move(state);
}

void Topology::amend(NodeState changes) {
  NodeState& known = states_.at(changes.node);
  bool reshaped = known.leaving != changes.leaving || known.signer != changes.signer;
  for (SegmentState& segment : changes.segments) {
    const auto place = std::ranges::lower_bound(known.segments, segment.id, {}, &SegmentState::id);
    const bool is_new = place == known.segments.end() || place->id != segment.id;
    reshaped = reshaped || is_new || place->shape() != segment.shape();
    (is_new ? *known.segments.emplace(place) : *place) = std::move(segment);
  }
  changes.segments = std::move(known.segments);
  known = std::move(changes);
  if (reshaped) ++version_;
}

void Topology::set_signer(NodeId node, const std::optional<PublicKey>& signer) {
  if (std::exchange(states_.at(node).signer, signer) != signer) ++version_;
}

void Topology::forget(NodeId node) { version_ += states_.erase(node); }

std::unordered_set<NodeId> Topology::connected_to(NodeId node, Drawback tolerated) const {
  std::unordered_set<NodeId> connected{node};
  for (std::vector<NodeId> frontier{node}; !frontier.empty();) {
    const NodeState* here = find(frontier.back());
    frontier.pop_back();
    if (here == nullptr) continue;
    for (const SegmentState& out : here->segments) {
      if (connected.contains(out.peer)) continue;
      const std::optional<Hop> step = hop(*here, out, false);
      if (!step || step->drawback > tolerated) continue;
      connected.insert(out.peer);
      frontier.push_back(out.peer);
    }
  }
  return connected;
}

const NodeState* Topology::find(NodeId node) const {
  const auto found = states_.find(node);
  return found == states_.end() ? nullptr : &found->second;
}

const SegmentState* Topology::find(NodeId node, SegmentId segment) const {
  const NodeState* state = find(node);
  if (state == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(state->segments, segment, {}, &SegmentState::id);
  return found == state->segments.end() || found->id != segment ? nullptr : &*found;
}

bool Topology::is_up(NodeId from, SegmentId segment) const {
  const SegmentState* out = find(from, segment);
  const SegmentState* back = out != nullptr ? find(out->peer, segment) : nullptr;
  return back != nullptr && out->up && back->up;
}

std::optional<Hop> Topology::hop(const NodeState& from, const SegmentState& out, bool in_transit) const {
  const SegmentState* back = out.up ? find(out.peer, out.id) : nullptr;
  if (back == nullptr || back->peer != from.node || !back->up) return std::nullopt;
  Drawback drawback = std::max(drawback_in_file(out), drawback_in_file(*back));
  if (in_transit && from.leaving) drawback = Drawback::kLeaving;
  if (out.silent || back->silent) drawback = Drawback::kSilent;
  Cost cost = Cost::of(out, *back);
  // The first release cannot be asked to measure, and standby and metered segments are not.
  if (out.standby || back->standby || !from.has(kChoosesTransport) || !find(out.peer)->has(kChoosesTransport))
    cost.proven_speed = cost.speed;
  return Hop{
      out.id, out.peer, cost, drawback, out.degraded || back->degraded, out.settling || back->settling};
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
    const Rate hoped = out->was_full ? out->capacity : hoped_rate(out->capacity);
    sum.ceiling = here == from ? hoped : std::min(sum.ceiling, hoped);
    sum.nodes.push_back(out->peer);
    sum.min_rtt += out->min_rtt;
    sum.has_datagrams = sum.has_datagrams || out->transport_state.transport != Transport::kTcp;
    const SegmentState* back = find(out->peer, segment);
    if (back == nullptr) break;
    sum.transit_time += out->transit_time;
    sum.epoch = hash_of(
        {sum.epoch, find(here)->incarnation, out->breaks, find(out->peer)->incarnation, back->breaks});
  }
  doubts_.apply(route, sum);
  return sum;
}

}  // namespace shortpipe::tunnel
