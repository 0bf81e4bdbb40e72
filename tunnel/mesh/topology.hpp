#pragma once

#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "tunnel/mesh/doubts.hpp"

namespace shortpipe::tunnel {

// A segment that both of its ends call up.
struct Hop {
  SegmentId segment{};
  NodeId peer{};
  Cost cost;
  Drawback drawback{};
  bool degraded = false;
  bool settling = false;
};

// The newest state that each node has flooded. It alone says what is connected, so a node can route over
// segments that its own version of the file lacks.
class Topology {
 public:
  void replace(NodeState state);
  // `changes` lists only some of a known node's segments.
  void amend(NodeState changes);
  void set_signer(NodeId node, const std::optional<PublicKey>& signer);
  void forget(NodeId node);
  Doubts& doubts() { return doubts_; }

  const std::map<NodeId, NodeState>& states() const { return states_; }
  const NodeState* find(NodeId node) const;
  const SegmentState* find(NodeId node, SegmentId segment) const;
  // The node itself too.
  std::unordered_set<NodeId> connected_to(NodeId node, Drawback tolerated = Drawback::kSilent) const;

  // A node that is leaving still serves its own traffic, but is a drawback `in_transit`.
  std::vector<Hop> hops_from(NodeId node, bool in_transit) const;
  bool is_up(NodeId from, SegmentId segment) const;
  RouteState follow(NodeId from, const Route& route) const;
  // Rises when a segment comes, goes, breaks or is judged anew, but not for new measurements.
  uint64_t version() const { return version_ + doubts_.version(); }

 private:
  std::optional<Hop> hop(const NodeState& from, const SegmentState& out, bool in_transit) const;

  std::map<NodeId, NodeState> states_;
  Doubts doubts_;
  uint64_t version_ = 0;
};

}  // namespace shortpipe::tunnel
