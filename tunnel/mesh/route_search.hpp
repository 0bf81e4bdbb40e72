#pragma once

#include <unordered_map>

#include "tunnel/mesh/topology.hpp"

namespace shortpipe::tunnel {

// The cheapest route from `from` to each node that it can reach with nothing worse than `tolerated`.
std::unordered_map<NodeId, Route> cheapest_routes(const Topology& topology, NodeId from, Drawback tolerated);

}  // namespace shortpipe::tunnel
