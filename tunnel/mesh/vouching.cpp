#include "tunnel/mesh/vouching.hpp"

#include <algorithm>

namespace shortpipe::tunnel {

static bool names_known_key(const SegmentState& segment, const Keyring& keyring) {
  return segment.peer_key == KeyHint::kUnknown ||
         std::ranges::count(keyring.keys_of(segment.peer), segment.peer_key, hint_of) > 0;
}

bool is_vouched_for(NodeId node, NodeId self, const Topology& topology, const Keyring& keyring) {
  std::unordered_set<NodeId> reached{self};
  for (std::vector<NodeId> frontier{self}; !frontier.empty();) {
    const NodeState& here = *topology.find(frontier.back());
    frontier.pop_back();
    for (const SegmentState& out : here.segments) {
      if (reached.contains(out.peer) || !out.up || !topology.is_up(here.node, out.id)) continue;
      // The state that is held of that neighbour may itself be of a process that is gone.
      if (topology.find(out.peer)->signer && !names_known_key(out, keyring)) continue;
      if (out.peer != node) {
        reached.insert(out.peer);
        frontier.push_back(out.peer);
      } else if (here.signer && names_known_key(out, keyring)) {
        return true;
      }
    }
  }
  return false;
}

bool may_go_unsigned(const NodeState& claimed, NodeId self, const Topology& topology,
                     const Keyring& keyring) {
  const auto is_allowed = [&](const SegmentState& out) {
    return !out.up || keyring.has_segment(claimed.node, out);
  };
  return std::ranges::all_of(claimed.segments, is_allowed) &&
         !is_vouched_for(claimed.node, self, topology, keyring);
}

}  // namespace shortpipe::tunnel
