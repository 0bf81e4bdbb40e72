#include "tunnel/mesh/router.hpp"

#include <fmt/core.h>

#include <utility>

#include "tunnel/mesh/route_search.hpp"

namespace shortpipe::tunnel {
namespace {

// A cheaper route must stay cheaper for this long.
constexpr Duration kDwell = 3s;
// A choice that nothing has asked about for this long has no traffic to disturb.
constexpr Duration kUnusedAfter = 5s;
// Between requests to measure that lead to no move. It doubles.
constexpr Duration kFirstMeasurePause = 20s;
constexpr Duration kLongestMeasurePause = 1h;

bool crosses(const std::optional<Route>& route, SegmentId segment) {
  return route && std::ranges::find(*route, segment) != route->end();
}

}  // namespace

Router::Router(const Context& context, const Topology& topology, Directory directory)
    : context_(context),
      topology_(topology),
      self_(node_id(context.settings.self)),
      directory_(std::move(directory)) {}

void Router::reconfigure(Directory directory) {
  directory_ = std::move(directory);
  round_ends_at_ = {};
}

bool Router::joins(const Chain& chain, NodeId destination) const {
  const NodeId first = node_id(chain.nodes.front());
  const NodeId last = node_id(chain.nodes.back());
  return (first == self_ && last == destination) || (last == self_ && first == destination);
}

bool Router::reaches(NodeId destination, Drawback tolerated) {
  start_round_if_due();
  return cheapest(tolerated).contains(destination);
}

std::shared_ptr<RouteChoice> Router::choice(NodeId destination, const Chain* preferred, Paths kind) {
  const Chain chain = preferred != nullptr ? *preferred : Chain();
  // A chain that names a segment asks for just that one.
  if (!chain.segments.empty()) kind = Paths::kBest;
  const auto [entry, added] = choices_.try_emplace({destination, chain, kind});
  if (added) entry->second = std::make_shared<RouteChoice>(RouteChoice{destination, chain, kind});
  return entry->second;
}

void Router::forget_unused_choices() {
  if (context_.now - forgot_at_ < 1min) return;
  forgot_at_ = context_.now;
  std::erase_if(choices_, [&](const auto& entry) {
    return entry.second.use_count() == 1 && context_.now - entry.second->chosen_at > kUnusedAfter;
  });
}

const std::optional<Route>& Router::route(RouteChoice& choice) {
  start_round_if_due();
  if (std::exchange(choice.round, round_) != round_) {
    const bool in_use = context_.now - std::exchange(choice.chosen_at, context_.now) <= kUnusedAfter;
    choice.paths = choose_paths(choice);
    choice.route = choice.paths.empty() ? choose(choice, in_use) : choice.paths.front();
  }
  return choice.route;
}

void Router::start_round_if_due() {
  if (context_.now < round_ends_at_ && topology_version_ == topology_.version()) return;
  ++round_;
  topology_version_ = topology_.version();
  round_ends_at_ = context_.now + 1s;
  cheapest_.clear();
}

const Router::Routes& Router::cheapest(Drawback tolerated) {
  const auto [entry, added] = cheapest_.try_emplace(tolerated);
  if (added) entry->second = cheapest_routes(topology_, self_, tolerated);
  return entry->second;
}

std::optional<Route> Router::cheapest_to(NodeId destination, Drawback tolerated) {
  const Routes& routes = cheapest(tolerated);
  const auto best = routes.find(destination);
  if (best == routes.end()) return std::nullopt;
  return state_of(best->second).drawback <= tolerated
             ? best->second
             : route_around(topology_, self_, best->second, tolerated);
}

std::optional<Route> Router::choose(RouteChoice& choice, bool in_use) {
  for (const Drawback tolerated : {Drawback::kNone, Drawback::kMetered, Drawback::kStandby,
                                   Drawback::kLeaving, Drawback::kShunned, Drawback::kSilent}) {
    const std::optional<Route> best = cheapest_to(choice.destination, tolerated);
    if (!best) continue;
    const Cost least = state_of(*best).cost;
    const std::optional<Route> chain = first_good_chain(choice, tolerated, least, Speeds::kProven);
    if (chain && choice.route) {
      const std::optional<Route> hoped = first_good_chain(choice, tolerated, least, Speeds::kAssumed);
      if (hoped && hoped != chain) ask_to_measure(choice, *hoped);
    }
    const Route wanted = chain.value_or(*best);
    if (choice.route && wanted != choice.route) {
      std::optional<std::string> reason = reason_to_move(choice, wanted, chain.has_value(), in_use);
      if (!reason) return choice.route;
      choice.measure_pause = {};
      if (in_use && !choice.is_preview)
        moves_.push_back({choice.destination, *choice.route, wanted, std::move(*reason)});
    }
    choice.outdone_since.reset();
    return wanted;
  }
  return std::nullopt;
}

std::optional<Route> Router::first_good_chain(const RouteChoice& choice, Drawback tolerated, const Cost& best,
                                              Speeds speeds) const {
  const auto if_good = [&](const Chain& chain) -> std::optional<Route> {
    const std::optional<Route> route = along(chain, choice, tolerated, speeds);
    if (!route) return std::nullopt;
    const RouteState state = state_of(*route);
    if (state.drawback > tolerated) return std::nullopt;
    // A degraded chain is left only for something better, and not taken again until it has recovered.
    return !state.degraded || (route == choice.route && !best.clearly_beats(state.cost)) ? route
                                                                                         : std::nullopt;
  };
  if (const auto route = if_good(choice.preferred)) return route;
  for (const Chain& chain : context_.settings.chains) {
    if (const auto route = if_good(chain)) return route;
  }
  return std::nullopt;
}

// The stretch of the chain between this node and the destination, if it has both and is up.
std::optional<Route> Router::along(const Chain& chain, const RouteChoice& choice, Drawback tolerated,
                                   Speeds speeds) const {
  const std::vector<std::string>& nodes = chain.nodes;
  const auto from = std::ranges::find(nodes, self_, node_id);
  const auto to = std::ranges::find(nodes, choice.destination, node_id);
  if (from == nodes.end() || to == nodes.end() || from == to) return std::nullopt;

  // Of several segments between two nodes, the one in use has a head start.
  bool needs_proof = false;
  const auto rank = [&](const Hop& hop) {
    const bool in_use = crosses(choice.route, hop.segment);
    const Cost cost = needs_proof && !in_use ? hop.cost.proven() : hop.cost;
    return std::tuple(hop.drawback, hop.settling && !in_use, cost.total() * (in_use ? 3 : 4));
  };
  Route route;
  const int step = from < to ? 1 : -1;
  for (auto here = from; here != to; here += step) {
    const std::string name =
        chain.segment_after(static_cast<size_t>(std::min(here, here + step) - nodes.begin()));
    std::vector<Hop> hops = topology_.hops_from(node_id(*here), here != from);
    std::erase_if(hops, [&](const Hop& hop) {
      return hop.peer != node_id(here[step]) || hop.drawback > tolerated ||
             (!name.empty() && hop.segment != segment_id(*here, here[step], name));
    });
    if (hops.empty()) return std::nullopt;
    needs_proof = speeds == Speeds::kProven && std::ranges::any_of(hops, [&](const Hop& hop) {
                    return crosses(choice.route, hop.segment) && !hop.degraded;
                  });
    route.push_back(std::ranges::min(hops, {}, rank).segment);
  }
  return route;
}

std::optional<std::string> Router::reason_to_move(RouteChoice& choice, const Route& route, bool is_chain,
                                                  bool in_use) {
  const RouteState present = state_of(choice.route.value());
  const RouteState wanted = state_of(route);
  if (!present.up) return "the old one is down";
  if (in_use && wanted.settling && present.is_sound() && !present.degraded) return std::nullopt;
  if (present.drawback > wanted.drawback) {
    return present.drawback == Drawback::kSilent    ? "a segment of the old one is silent"
           : present.drawback == Drawback::kShunned ? "the old one keeps delivering bad frames"
           : present.drawback == Drawback::kLeaving ? "a node on the old one is stopping"
           : present.drawback == Drawback::kMetered ? "the old one has a metered segment"
                                                    : "the old one has a standby segment";
  }
  const auto saving = [&] {
    return fmt::format("a megabyte takes {} instead of {}", to_string(wanted.cost.total()),
                       to_string(present.cost.total()));
  };
  if (is_chain) {
    const bool is_cheaper_twin = wanted.nodes == present.nodes && wanted.cost.clearly_beats(present.cost);
    return is_cheaper_twin ? saving() : "it is the file's first chain that works";
  }
  if (!wanted.cost.clearly_beats(present.cost)) {
    choice.outdone_since.reset();
    return std::nullopt;
  }
  if (present.degraded) return "the old one is degraded, and " + saving();
  if (!choice.outdone_since) choice.outdone_since = context_.now;
  if (!wanted.cost.proven().clearly_beats(present.cost)) {
    ask_to_measure(choice, route);
    return std::nullopt;
  }
  if (in_use && context_.now - *choice.outdone_since < kDwell) return std::nullopt;
  return saving();
}

void Router::ask_to_measure(RouteChoice& choice, const Route& candidate) {
  if (choice.is_preview || context_.now < choice.measure_again_at) return;
  choice.measure_pause = std::clamp(2 * choice.measure_pause, kFirstMeasurePause, kLongestMeasurePause);
  choice.measure_again_at = context_.now + choice.measure_pause;
  to_measure_.push_back(candidate);
  // If it were taken for faster than it is, it could never be beaten.
  to_measure_.push_back(choice.route.value());
}

}  // namespace shortpipe::tunnel
