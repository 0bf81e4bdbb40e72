#include "tunnel/packet/address_plan.hpp"

namespace shortpipe::tunnel {

AddressPlan::AddressPlan(const Settings& settings) : self_(node_id(settings.self)) {
  for (const Settings::Node& node : settings.nodes) {
    for (const Prefix& prefix : node.prefixes) owners_[prefix.address] = {prefix, node_id(node.name)};
  }
}

std::optional<NodeId> AddressPlan::owner_of(const IpAddress& address) const {
  const auto after = owners_.upper_bound(address);
  if (after == owners_.begin()) return std::nullopt;
  const auto& [prefix, node] = std::prev(after)->second;
  return prefix.contains(address) ? std::optional(node) : std::nullopt;
}

bool AddressPlan::admits(NodeId origin, const IpAddress& source, const IpAddress& destination) const {
  return source.family == destination.family && owner_of(source) == origin && owner_of(destination) == self_;
}

}  // namespace shortpipe::tunnel
