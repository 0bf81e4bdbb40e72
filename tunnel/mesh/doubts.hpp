#pragma once

#include <map>

#include "tunnel/mesh/route_state.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// What an edge holds against its own routes, beyond what is flooded.
class Doubts {
 public:
  // Frames may have been lost on the route, or on any route to the edge. It counts as a break.
  void note_loss(const Route& route) { routes_[route].lost_at = ++version_; }
  void note_loss(NodeId edge) { lost_at_[edge] = ++version_; }
  void set_shunned(const Route& route, bool is_shunned) {
    routes_[route].is_shunned = is_shunned;
    ++version_;
  }
  void forget(const Route& route) { version_ += routes_.erase(route); }

  void apply(const Route& route, RouteState& state) const {
    if (const auto found = routes_.find(route); found != routes_.end()) {
      state.epoch += found->second.lost_at;
      if (found->second.is_shunned) state.drawback = std::max(state.drawback, Drawback::kShunned);
    }
    if (const auto found = lost_at_.find(state.nodes.back()); found != lost_at_.end() && route.size() > 1)
      state.epoch += found->second;
  }
  uint64_t version() const { return version_; }

 private:
  struct Doubt {
    uint64_t lost_at = 0;  // a version
    bool is_shunned = false;
  };

  std::map<Route, Doubt> routes_;
  std::map<NodeId, uint64_t> lost_at_;
  uint64_t version_ = 0;
};

}  // namespace shortpipe::tunnel
