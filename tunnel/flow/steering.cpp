#include "tunnel/flow/steering.hpp"

namespace shortpipe::tunnel {

// Flows probe this long after the need arises, spread over as long again. By then the other edge knows what
// this one does.
constexpr Duration kProbeDelay = 8s;

std::optional<Route> Steering::wanted_route(NodeId origin, Router& router) const {
  if (choice_) return router.route(*choice_);
  if (!follows()) return std::nullopt;
  const RouteState& state = origins_route_->state();
  if (!state.is_sound() && router.reaches(origin)) return router.pick(origin);
  return state.up ? std::optional(origins_route_->segments()) : std::nullopt;
}

// Whether the other edge's last frame could have been lost where this edge is not looking.
bool Steering::may_miss_the_end(const Channel& channel) {
  // The origin knows nothing of a detour.
  if (is_on_detour(channel)) return true;
  // The first release does not repeat that frame, so any change in the network may have cost it.
  const Topology& topology = channel.mesh.topology();
  if (std::exchange(topology_version_, topology.version()) == topology.version()) return false;
  const NodeState* other = topology.find(channel.edge);
  return other != nullptr && !other->has(kRepeatsEnds);
}

bool Steering::steer(Flow& flow, Router& router, ActiveRoutes& routes) {
  if (flow.state() == FlowState::kClosed) return false;
  const Channel& channel = flow.channel();
  const Time now = channel.context.now;
  if (const auto wanted = wanted_route(channel.id.origin, router);
      wanted && *wanted != channel.route->segments()) {
    flow.move_to(routes.get(*wanted));
    has_moved_ = true;
    return true;
  }
  if (probe_at_ && now >= *probe_at_) {
    flow.probe();
    probe_at_.reset();
  }
  if (!probe_at_ && may_miss_the_end(channel))
    probe_at_ = now + kProbeDelay + kProbeDelay * static_cast<int>(channel.id.number % 8) / 8;
  return false;
}

}  // namespace shortpipe::tunnel
