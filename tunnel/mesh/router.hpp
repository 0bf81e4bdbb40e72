#pragma once

#include <map>
#include <memory>
#include <optional>

#include "tunnel/context.hpp"
#include "tunnel/mesh/directory.hpp"
#include "tunnel/mesh/topology.hpp"
#include "tunnel/snapshot.hpp"

namespace shortpipe::tunnel {

// The router's standing choice for the traffic to one node that prefers one chain. It outlives reloads.
struct RouteChoice {
  NodeId destination{};
  Chain preferred;  // may be empty
  Paths kind = Paths::kBest;
  std::optional<Route> route;
  // The quickest first, which is also `route`. None with `best`, or while only a last resort is left.
  std::vector<Route> paths;
  uint64_t conversations = 0;  // that were spread over them
  uint64_t round = 0;          // the router's, when it was chosen
  Time chosen_at;
  std::optional<Time> outdone_since;
  Time measure_again_at;
  Duration measure_pause{};
  bool is_preview = false;  // nothing is to come of it
};

// Picks routes: the first working chain, or else the cheapest route, without flapping between them.
class Router {
 public:
  Router(const Context& context, const Topology& topology, Directory directory);
  // For when the settings have been replaced.
  void reconfigure(Directory directory);

  NodeId self() const { return self_; }
  const Keyring& keyring() const { return directory_.keyring(); }
  std::string name_of(NodeId node) const { return directory_.name_of(node); }
  std::string label_of(SegmentId segment) const { return directory_.label_of(segment); }

  // Whether the chain runs between this node and `destination`, in either direction.
  bool joins(const Chain& chain, NodeId destination) const;
  bool reaches(NodeId destination, Drawback tolerated = Drawback::kSilent);

  std::shared_ptr<RouteChoice> choice(NodeId destination, const Chain* preferred = nullptr,
                                      Paths kind = Paths::kBest);
  // Whether it runs a release that has no bonds.
  bool declines_bonds(NodeId destination) const;
  // Cheap enough to call for each packet.
  const std::optional<Route>& route(RouteChoice& choice);
  const std::vector<Route>& paths(RouteChoice& choice) {
    route(choice);
    return choice.paths;
  }
  // The path for one more conversation of a bond, if any is fit to keep to.
  std::optional<Route> spread(RouteChoice& choice);
  std::optional<Route> pick(NodeId destination, const Chain* preferred = nullptr) {
    return route(*choice(destination, preferred));
  }

  // What `pick` would say, without counting as a use.
  std::optional<Route> peek(NodeId destination) {
    RouteChoice copy = *choice(destination);
    copy.is_preview = true;
    return route(copy);
  }

  void forget_unused_choices();
  // Those that might be better than the ones in use, and those, if their speeds were known.
  std::vector<Route> take_routes_to_measure() { return std::exchange(to_measure_, {}); }
  std::vector<RouteMove> take_moves() { return std::exchange(moves_, {}); }

 private:
  using Routes = std::unordered_map<NodeId, Route>;
  enum class Speeds { kProven, kAssumed };  // of the segments that are not in use

  RouteState state_of(const Route& route) const { return topology_.follow(self_, route); }
  void start_round_if_due();
  const Routes& cheapest(Drawback tolerated);
  std::optional<Route> cheapest_to(NodeId destination, Drawback tolerated);
  std::optional<Route> choose(RouteChoice& choice, bool in_use);
  std::vector<Route> choose_paths(const RouteChoice& choice) const;
  std::optional<Route> first_good_chain(const RouteChoice& choice, Drawback tolerated, const Cost& best,
                                        Speeds speeds) const;
  std::optional<Route> along(const Chain& chain, const RouteChoice& choice, Drawback tolerated,
                             Speeds speeds) const;
  // Nothing, if the choice should keep its route.
  std::optional<std::string> reason_to_move(RouteChoice& choice, const Route& route, bool is_chain,
                                            bool in_use);
  void ask_to_measure(RouteChoice& choice, const Route& candidate);

  const Context& context_;
  const Topology& topology_;
  NodeId self_;
  Directory directory_;
  std::map<std::tuple<NodeId, Chain, Paths>, std::shared_ptr<RouteChoice>> choices_;
  Time forgot_at_;
  std::vector<Route> to_measure_;
  std::vector<RouteMove> moves_;

  // Everything is chosen anew in each round: when the topology changes, and once a second.
  uint64_t round_ = 0;
  uint64_t topology_version_ = 0;
  Time round_ends_at_;
  std::map<Drawback, Routes> cheapest_;
};

}  // namespace shortpipe::tunnel
