#include <algorithm>
#include <cmath>
#include <numbers>

#include "tunnel/mesh/path_search.hpp"
#include "tunnel/mesh/router.hpp"

// The router's choice of several paths.
namespace shortpipe::tunnel {

// A conversation gains nothing from the other paths, so it is put on none that is much later than the first.
constexpr Duration kMostAddedDelay = 50ms;

bool Router::declines_bonds(NodeId destination) const {
  const NodeState* state = topology_.find(destination);
  return state != nullptr && !state->has(kBonds);
}

std::vector<Route> Router::choose_paths(const RouteChoice& choice) const {
  if (choice.kind == Paths::kBest || declines_bonds(choice.destination)) return {};
  PathQuery query{self_, choice.destination, choice.kind};
  for (const std::string& name : choice.preferred.nodes) query.nodes.push_back(node_id(name));
  if (!query.nodes.empty() && query.nodes.back() == self_) std::ranges::reverse(query.nodes);
  std::vector<Route> paths = find_paths(topology_, std::move(query));
  std::erase_if(paths, [this](const Route& path) { return state_of(path).drawback == Drawback::kShunned; });
  // The first carries the flows' control frames, and has a head start at staying first.
  std::ranges::stable_sort(paths, {}, [&](const Route& path) {
    const RouteState state = state_of(path);
    const bool is_first = path == choice.route;
    return std::tuple(state.drawback, state.settling && !is_first, state.cost.delay * (is_first ? 7 : 8));
  });
  return paths;
}

std::optional<Route> Router::spread(RouteChoice& choice) {
  const std::vector<Route>& all = paths(choice);
  if (all.empty()) return std::nullopt;
  const Duration longest = 2 * state_of(all.front()).cost.delay + kMostAddedDelay;
  std::map<double, const Route*> by_running_total;  // of their speeds
  double total = 0;
  for (const Route& path : all) {
    const RouteState state = state_of(path);
    if (state.drawback == Drawback::kNone && state.cost.delay <= longest)
      by_running_total.emplace(total += state.cost.speed.bits_per_second, &path);
  }
  if (by_running_total.empty()) return std::nullopt;
  // Steps of the golden ratio spread even a few conversations evenly, which a hash would not.
  const double point = std::fmod(static_cast<double>(choice.conversations++) * std::numbers::phi, 1.0);
  return *by_running_total.lower_bound(point * total)->second;
}

}  // namespace shortpipe::tunnel
