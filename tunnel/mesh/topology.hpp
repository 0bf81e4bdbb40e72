#pragma once

#include <map>
#include <vector>

#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

// A route from this node, summed up from what its nodes have flooded.
struct RouteState {
  bool up = false;
  uint64_t epoch = 0;         // changes whenever frames may have been lost on it, in either direction
  std::vector<NodeId> nodes;  // as far as they are known
  Duration min_rtt{};
  Duration transit_time{};
  Rate bottleneck;  // as measured
  Rate ceiling;     // as hoped for, where segments have not shown their limit yet
};

// The newest state that each node has flooded.
class Topology {
 public:
  // Keeps the state if it is news.
  bool learn(const NodeState& state);
  const std::map<NodeId, NodeState>& states() const { return states_; }
  const NodeState* find(NodeId node) const;

  bool is_up(NodeId from, SegmentId segment) const;
  RouteState follow(NodeId from, const Route& route) const;
  // Rises when a segment comes, goes or breaks, but not for new measurements.
  uint64_t version() const { return version_; }

 private:
  const SegmentState* find(NodeId node, SegmentId segment) const;

  std::map<NodeId, NodeState> states_;
  uint64_t version_ = 0;
};

}  // namespace shortpipe::tunnel
