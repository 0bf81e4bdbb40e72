#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tunnel/mesh/cost.hpp"

namespace shortpipe::tunnel {

// Why a segment that is up is still a last resort, from the mildest reason on.
enum class Drawback : uint8_t { kNone, kStandby, kLeaving, kSilent };

// A segment that both of its ends call up.
struct Hop {
  SegmentId segment{};
  NodeId peer{};
  Cost cost;
  Drawback drawback{};
  bool degraded = false;
  bool settling = false;
};

// A route from this node, summed up from what its nodes have flooded.
struct RouteState {
  bool up = false;
  uint64_t epoch = 0;         // changes whenever frames may have been lost on it, in either direction
  std::vector<NodeId> nodes;  // as far as they are known
  Duration min_rtt{};
  Duration transit_time{};
  Rate bottleneck;  // as measured
  Rate ceiling;     // as hoped for, where segments have not shown their limit yet
  Cost cost;
  Drawback drawback{};  // the worst
  bool degraded = false;
  bool settling = false;

  // Traffic has no reason to flee it.
  bool is_sound() const { return up && drawback <= Drawback::kStandby; }
};

// The newest state that each node has flooded. It alone says what is connected, so a node can route over
// segments that its own version of the file lacks.
class Topology {
 public:
  // Keeps the state if it is news.
  bool learn(const NodeState& state);
  const std::map<NodeId, NodeState>& states() const { return states_; }
  const NodeState* find(NodeId node) const;

  // A node that is leaving still serves its own traffic, but is a drawback `in_transit`.
  std::vector<Hop> hops_from(NodeId node, bool in_transit) const;
  bool is_up(NodeId from, SegmentId segment) const;
  RouteState follow(NodeId from, const Route& route) const;
  // Rises when a segment comes, goes, breaks or is judged anew, but not for new measurements.
  uint64_t version() const { return version_; }

 private:
  const SegmentState* find(NodeId node, SegmentId segment) const;
  std::optional<Hop> hop(const NodeState& from, const SegmentState& out, bool in_transit) const;

  std::map<NodeId, NodeState> states_;
  uint64_t version_ = 0;
};

}  // namespace shortpipe::tunnel
