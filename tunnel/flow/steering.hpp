#pragma once

#include "tunnel/flow/active_routes.hpp"
#include "tunnel/flow/flow.hpp"

namespace shortpipe::tunnel {

// Keeps one flow on the right route. The origin picks it. The far edge follows, and leaves it only while it
// is failing, for the origin may be gone. A flow that is given neither part stays where it is.
class Steering {
 public:
  explicit Steering(uint64_t topology_version) : topology_version_(topology_version) {}

  void lead(std::shared_ptr<RouteChoice> choice) { choice_ = std::move(choice); }
  void follow(std::shared_ptr<ActiveRoute> back_to_origin, uint64_t moves) {
    origins_route_ = std::move(back_to_origin);
    origins_moves_ = moves;
  }
  bool follows() const { return origins_route_ != nullptr; }
  const std::shared_ptr<RouteChoice>& choice() const { return choice_; }
  std::optional<Route> origins_route() const {
    return follows() ? std::optional(origins_route_->segments()) : std::nullopt;
  }
  uint64_t origins_moves() const { return origins_moves_; }
  // Whether the origin has moved since the route that is being followed.
  bool is_news(uint64_t moves) const { return follows() && moves > origins_moves_; }
  std::optional<NodeId> destination() const {
    return choice_ ? std::optional(choice_->destination) : std::nullopt;
  }
  // Whether the other edge may be watching another route than this one uses. Of a duplicated OPEN, it may
  // have had only the copy.
  bool may_differ(const Channel& channel) const {
    return has_moved_ || is_on_detour(channel) || (channel.bond && channel.bond->kind == Paths::kDuplicate);
  }

  // Returns whether it moved the flow.
  bool steer(Flow& flow, Router& router, ActiveRoutes& routes);

 private:
  std::optional<Route> wanted_route(NodeId origin, Router& router) const;
  bool is_on_detour(const Channel& channel) const { return follows() && channel.route != origins_route_; }
  bool may_miss_the_end(const Channel& channel);

  std::shared_ptr<RouteChoice> choice_;
  std::shared_ptr<ActiveRoute> origins_route_;
  uint64_t origins_moves_ = 0;
  bool has_moved_ = false;
  std::optional<Time> probe_at_;
  uint64_t topology_version_;
};

}  // namespace shortpipe::tunnel
