#include "tunnel/mesh/keyring.hpp"

#include <algorithm>

namespace shortpipe::tunnel {

static std::pair<NodeId, NodeId> in_order(NodeId a, NodeId b) { return std::minmax(a, b); }

Keyring::Keyring(const Settings& settings) : signer_(settings.key) {
  const NodeId self = node_id(settings.self);
  for (const Settings::Node& node : settings.nodes) {
    const NodeId id = node_id(node.name);
    keys_[id] = node.keys;
    if (node.is_partner && id != self) partners_.insert(id);
  }
  std::set<NodeId> neighbours;
  for (const Settings::Segment& segment : settings.segments) {
    const auto& [a, b] = segment.between;
    const auto [low, high] = ends_[segment_id(a, b, segment.name)] = in_order(node_id(a), node_id(b));
    if (low == self || high == self) neighbours.insert(low == self ? high : low);
  }
  if (neighbours.size() == 1) only_neighbour_ = *neighbours.begin();
}

std::span<const PublicKey> Keyring::keys_of(NodeId node) const {
  const auto found = keys_.find(node);
  return found != keys_.end() ? found->second : std::span<const PublicKey>();
}

bool Keyring::has_key(NodeId node, const PublicKey& key) const {
  return std::ranges::count(keys_of(node), key) > 0;
}

bool Keyring::has_segment(NodeId node, const SegmentState& segment) const {
  const auto found = ends_.find(segment.id);
  return found != ends_.end() && found->second == in_order(node, segment.peer);
}

}  // namespace shortpipe::tunnel
