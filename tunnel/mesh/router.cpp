#include "tunnel/mesh/router.hpp"

#include <fmt/core.h>

#include <deque>
#include <utility>

#include "base/error.hpp"

namespace shortpipe::tunnel {
namespace {

template <class Id>
void claim(std::unordered_map<Id, std::string>& names, Id id, const std::string& name) {
  const auto [holder, added] = names.try_emplace(id, name);
  if (!added) {
    throw InputError(
        fmt::format("'{}' and '{}' happen to hash to one identifier; rename a node", holder->second, name));
  }
}

}  // namespace

Router::Router(const Settings& settings, const Topology& topology)
    : settings_(settings), topology_(topology), self_(node_id(settings.self)) {
  for (const Settings::Node& node : settings.nodes) {
    const NodeId id = node_id(node.name);
    claim(names_, id, node.name);
    for (const Prefix& prefix : node.prefixes) owners_[prefix.address] = {prefix, id};
  }
  std::unordered_map<SegmentId, std::string> segment_names;
  for (const Settings::Segment& segment : settings.segments) {
    const auto& [a, b] = segment.between;
    const SegmentId id = segment_id(a, b);
    claim(segment_names, id, fmt::format("{}-{}", a, b));
    neighbours_[node_id(a)].push_back({node_id(b), id});
    neighbours_[node_id(b)].push_back({node_id(a), id});
  }
}

std::string Router::name_of(NodeId node) const {
  const auto found = names_.find(node);
  return found != names_.end() ? found->second : fmt::format("#{:08x}", static_cast<uint32_t>(node));
}

std::optional<NodeId> Router::owner_of(const IpAddress& address) const {
  const auto after = owners_.upper_bound(address);
  if (after == owners_.begin()) return std::nullopt;
  const auto& [prefix, node] = std::prev(after)->second;
  return prefix.contains(address) ? std::optional(node) : std::nullopt;
}

bool Router::joins(const Chain& chain, NodeId destination) const {
  const NodeId first = node_id(chain.front());
  const NodeId last = node_id(chain.back());
  return (first == self_ && last == destination) || (last == self_ && first == destination);
}

std::optional<Route> Router::pick(NodeId destination, const Chain* preferred) {
  if (preferred != nullptr) {
    if (auto route = along(*preferred, destination)) return route;
  }
  if (std::exchange(routes_version_, topology_.version()) != topology_.version()) recompute();
  const auto found = routes_.find(destination);
  return found != routes_.end() ? std::optional(found->second) : std::nullopt;
}

// The stretch of the chain between this node and `destination`, if it has both and is up.
std::optional<Route> Router::along(const Chain& chain, NodeId destination) const {
  const auto from = std::ranges::find(chain, self_, node_id);
  const auto to = std::ranges::find(chain, destination, node_id);
  if (from == chain.end() || to == chain.end() || from == to) return std::nullopt;
  Route route;
  const int step = from < to ? 1 : -1;
  for (auto here = from; here != to; here += step) route.push_back(segment_id(here[0], here[step]));
  return is_up(route) ? std::optional(route) : std::nullopt;
}

void Router::recompute() {
  routes_ = {{self_, Route()}};
  for (std::deque frontier{self_}; !frontier.empty(); frontier.pop_front()) {
    const Route so_far = routes_[frontier.front()];
    if (so_far.size() == Route::kMaxSize) break;
    for (const auto& [node, segment] : neighbours_[frontier.front()]) {
      if (routes_.contains(node) || !topology_.is_up(frontier.front(), segment)) continue;
      (routes_[node] = so_far).push_back(segment);
      frontier.push_back(node);
    }
  }
  routes_.erase(self_);

  // Backwards, so that the earlier chain has the last word.
  for (auto chain = settings_.chains.rbegin(); chain != settings_.chains.rend(); ++chain) {
    for (const std::string& name : *chain) {
      if (const auto route = along(*chain, node_id(name))) routes_[node_id(name)] = *route;
    }
  }
}

}  // namespace shortpipe::tunnel
