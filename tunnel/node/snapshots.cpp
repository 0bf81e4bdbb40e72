#include "tunnel/node/parts.hpp"

namespace shortpipe::tunnel {
namespace {

using Direction = NetworkSnapshot::Direction;

constexpr ptrdiff_t kShownPrefixes = 4;

Direction own_direction(const SegmentSnapshot& segment) {
  if (!segment.up()) return {.state = Direction::State::kDown, .why = segment.trouble};
  const Measurements& measured = segment.measured;
  return {Direction::State::kUp, measured.rtt,   measured.loss,
          measured.sending,      segment.tuning, segment.explanation()};
}

Direction flooded_direction(const SegmentState* state) {
  if (state == nullptr) return {.why = "not in its sender's network file"};
  if (!state->up) return {.state = Direction::State::kDown};
  const auto buffer = state->buffer.count > 0 ? std::optional(state->buffer) : std::nullopt;
  return {Direction::State::kUp,
          state->rtt,
          state->loss,
          state->sending,
          {state->congestion, buffer, state->lanes, state->transport_state}};
}

}  // namespace

NodeSnapshot Node::snapshot() const {
  const Context& context = parts_->context;
  NodeSnapshot taken{.taken = context.now,
                     .name = context.settings.self,
                     .started = Duration(context.settings.started),
                     .file_digest = context.settings.file_digest,
                     .leaving = context.leaving,
                     .forwarded_at = parts_->mesh.forwarded_at(),
                     .flows = parts_->flows.size(),
                     .memory_used = {context.memory.used()},
                     .memory_budget = {context.memory.limit()},
                     .counters = context.counters,
                     .paths = parts_->mesh.path_book().snapshot(),
                     .has_namesake = context.has_namesake(),
                     .holds_virtual_ip = context.holds_virtual_ip,
                     .end_to_end = context.settings.end_to_end,
                     .shunned_paths = parts_->sealing.shunned_paths()};
  for (const SegmentId id : parts_->mesh.file_order())
    taken.segments.push_back(parts_->segment(id).snapshot());
  return taken;
}

std::optional<SegmentSnapshot> Node::snapshot(SegmentId segment) const {
  const auto found = parts_->mesh.segments().find(segment);
  return found != parts_->mesh.segments().end() ? std::optional(found->second.snapshot()) : std::nullopt;
}

std::vector<PeerSnapshot> Node::peers() const {
  std::vector<PeerSnapshot> peers;
  Router& router = parts_->mesh.router();
  for (const auto& [id, state] : parts_->mesh.topology().states()) {
    if (!router.reaches(id)) continue;
    const Route route = router.peek(id).value();
    RouteState sum = follow(route);
    peers.push_back({id, state.file_digest, state.leaving, route, std::move(sum.nodes), sum.cost.total(),
                     state.has(kBonds), seal_on(route, id), parts_->mesh.keyring().partners().contains(id),
                     state.has(kHoldsVirtualIp)});
  }
  return peers;
}

NetworkSnapshot Node::network() const {
  NetworkSnapshot taken{.taken = now()};
  std::unordered_map<std::string_view, NodeId> reachable;
  for (const Settings::Node& node : settings().nodes) {
    const NodeId other = node_id(node.name);
    if (other == id() || parts_->mesh.router().reaches(other)) reachable[node.name] = other;
    const auto first = node.prefixes.begin();
    taken.nodes.push_back({node.name,
                           reachable.contains(node.name),
                           {first, first + std::min(std::ssize(node.prefixes), kShownPrefixes)}});
    const std::optional<Route> route =
        node.is_partner && other != id() ? parts_->mesh.router().peek(other) : std::nullopt;
    if (route) taken.nodes.back().seal = seal_on(*route, other);
  }

  taken.segments.reserve(settings().segments.size());
  for (const Settings::Segment& segment : settings().segments) {
    const auto& [a, b] = segment.between;
    const SegmentId own_id = segment_id(a, b, segment.name);
    const auto sent_by = [&](const std::string& sender) {
      const auto found = reachable.find(sender);
      if (found == reachable.end()) return Direction();
      return found->second == id() ? own_direction(parts_->segment(own_id).snapshot())
                                   : flooded_direction(parts_->mesh.topology().find(found->second, own_id));
    };
    taken.segments.push_back(
        {own_id, segment.name, segment.standby, segment.between, {sent_by(a), sent_by(b)}, segment.metered});
  }
  return taken;
}

std::vector<NodeState> Node::announcements() const {
  std::vector<NodeState> states;
  for (const auto& [node, state] : parts_->mesh.topology().states()) {
    if (node == id() || parts_->mesh.router().reaches(node)) states.push_back(state);
  }
  return states;
}

// The conversations of UDP forwards follow the flows.
FlowPage Node::flows(uint64_t cursor) const {
  constexpr uint64_t kOfDatagrams = uint64_t{1} << 63;
  FlowPage page = cursor < kOfDatagrams ? parts_->flows.list(cursor) : FlowPage();
  if (page.next != 0) return page;
  const uint64_t next =
      parts_->gateway.list_datagrams(cursor < kOfDatagrams ? 0 : cursor - kOfDatagrams, page.flows);
  page.next = next != 0 ? next + kOfDatagrams : 0;
  return page;
}

}  // namespace shortpipe::tunnel
