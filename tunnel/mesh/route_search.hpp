#pragma once

#include <set>
#include <unordered_map>

#include "tunnel/mesh/topology.hpp"

namespace shortpipe::tunnel {

// The cheapest route from `from` to each node that it can reach with nothing worse than `tolerated`.
std::unordered_map<NodeId, Route> cheapest_routes(const Topology& topology, NodeId from, Drawback tolerated,
                                                  const std::set<NodeId>& avoided = {});

// Another route to the same node that is not shunned, and if possible shares no transit node with this one.
std::optional<Route> route_around(const Topology& topology, NodeId from, const Route& shunned,
                                  Drawback tolerated);

}  // namespace shortpipe::tunnel
