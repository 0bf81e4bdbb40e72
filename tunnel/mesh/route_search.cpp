#include "tunnel/mesh/route_search.hpp"

#include <queue>

namespace shortpipe::tunnel {
namespace {

// Each is a search of the whole network.
constexpr size_t kMostDetours = 16;

struct Candidate {
  Cost cost;
  NodeId end{};
  Route route;

  bool operator>(const Candidate& other) const { return cost.delay > other.cost.delay; }
};

}  // namespace

// A cost that has a slowest segment in it is not a sum, so the best route to a node need not begin the best
// one past it. This is Dijkstra's search by delay, which also follows each later route that is wider.
std::unordered_map<NodeId, Route> cheapest_routes(const Topology& topology, NodeId from, Drawback tolerated,
                                                  const std::set<NodeId>& avoided) {
  struct Reached {
    Rate widest;
    Duration cheapest = Duration::max();
  };
  std::unordered_map<NodeId, Reached> reached;
  std::unordered_map<NodeId, Route> routes;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> frontier;
  for (frontier.push({.end = from}); !frontier.empty();) {
    const Candidate candidate = frontier.top();
    frontier.pop();
    Reached& best = reached[candidate.end];
    if (candidate.cost.speed <= best.widest) continue;
    best.widest = candidate.cost.speed;
    if (candidate.end != from && candidate.cost.total() < best.cheapest) {
      best.cheapest = candidate.cost.total();
      routes[candidate.end] = candidate.route;
    }
    if (candidate.route.size() == Route::kMaxSize) continue;
    for (const Hop& hop : topology.hops_from(candidate.end, candidate.end != from)) {
      Candidate next{candidate.cost + hop.cost, hop.peer, candidate.route};
      if (hop.drawback > tolerated || avoided.contains(hop.peer) ||
          next.cost.speed <= reached[hop.peer].widest)
        continue;
      next.route.push_back(hop.segment);
      frontier.push(next);
    }
  }
  return routes;
}

std::optional<Route> route_around(const Topology& topology, NodeId from, const Route& shunned,
                                  Drawback tolerated) {
  std::deque<std::set<NodeId>> to_try;
  const auto avoid_too = [&](const std::set<NodeId>& avoided, const std::vector<NodeId>& nodes) {
    const std::span transit = std::span(nodes).subspan(1, nodes.size() - 2);
    to_try.emplace_front(avoided).insert(transit.begin(), transit.end());
    if (transit.size() == 1) return;
    for (const NodeId node : transit) to_try.emplace_back(avoided).insert(node);
  };
  const std::vector<NodeId> nodes = topology.follow(from, shunned).nodes;
  avoid_too({}, nodes);
  for (size_t left = kMostDetours; left > 0 && !to_try.empty(); --left) {
    const std::set<NodeId> avoided = std::move(to_try.front());
    to_try.pop_front();
    const std::unordered_map<NodeId, Route> routes = cheapest_routes(topology, from, tolerated, avoided);
    const auto found = routes.find(nodes.back());
    if (found == routes.end()) continue;
    const RouteState state = topology.follow(from, found->second);
    if (state.drawback <= tolerated) return found->second;
    avoid_too(avoided, state.nodes);
  }
  return std::nullopt;
}

}  // namespace shortpipe::tunnel
