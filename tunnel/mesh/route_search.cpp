#include "tunnel/mesh/route_search.hpp"

#include <queue>

namespace shortpipe::tunnel {
namespace {

struct Way {
  Cost cost;
  NodeId end{};
  Route route;

  bool operator>(const Way& other) const { return cost.delay > other.cost.delay; }
};

}  // namespace

// A cost that has a slowest segment in it is not a sum, so the best way to a node need not begin the best way
// past it. This is Dijkstra's search by delay, which also follows each later way that is wider.
std::unordered_map<NodeId, Route> cheapest_routes(const Topology& topology, NodeId from, Drawback tolerated) {
  struct Reached {
    Rate widest;
    Duration cheapest = Duration::max();
  };
  std::unordered_map<NodeId, Reached> reached;
  std::unordered_map<NodeId, Route> routes;
  std::priority_queue<Way, std::vector<Way>, std::greater<>> frontier;
  for (frontier.push({.end = from}); !frontier.empty();) {
    const Way way = frontier.top();
    frontier.pop();
    Reached& best = reached[way.end];
    if (way.cost.speed <= best.widest) continue;
    best.widest = way.cost.speed;
    if (way.end != from && way.cost.total() < best.cheapest) {
      best.cheapest = way.cost.total();
      routes[way.end] = way.route;
    }
    if (way.route.size() == Route::kMaxSize) continue;
    for (const Hop& hop : topology.hops_from(way.end, way.end != from)) {
      Way next{way.cost + hop.cost, hop.peer, way.route};
      if (hop.drawback > tolerated || next.cost.speed <= reached[hop.peer].widest) continue;
      next.route.push_back(hop.segment);
      frontier.push(next);
    }
  }
  return routes;
}

}  // namespace shortpipe::tunnel
