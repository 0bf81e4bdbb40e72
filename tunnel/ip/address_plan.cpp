#include "tunnel/ip/address_plan.hpp"

#include <utility>

#include "tunnel/ip/internet.hpp"

namespace shortpipe::tunnel {
namespace {

const Place kNowhere;

void join(Place& place, const Settings::Node& node) {
  place.spreads = node.masquerades && (place.spreads || place.nodes.empty());
  place.nodes.push_back(node_id(node.name));
}

}  // namespace

AddressPlan::AddressPlan(const Settings& settings) : self_(node_id(settings.self)) {
  std::map<NodeId, Place> exits;  // by the name of a node or a site
  for (const Settings::Node& node : settings.nodes) {
    for (const Prefix& prefix : node.prefixes) join(subnets_[prefix].owners, node);
    if (node.internet) join(exits[node_id(node.name)], node);
    if (node.site.empty()) continue;
    site_names_[node_id(node.name)] = node_id(node.site);
    join(sites_[node_id(node.site)], node);
    if (node.internet) join(exits[node_id(node.site)], node);
  }
  for (const Settings::Node& node : settings.nodes) {
    if (node.internet_via) internet_exits_[node_id(node.name)] = exits[node_id(*node.internet_via)];
  }
  // In this order, a prefix follows those that contain it.
  const std::pair<const Prefix, Subnet>* around = nullptr;
  for (auto& entry : subnets_) {
    while (around != nullptr && !around->first.contains(entry.first.address)) around = around->second.within;
    entry.second.within = std::exchange(around, &entry);
  }
}

const Place& AddressPlan::owners_of(const IpAddress& address) const {
  const auto after = subnets_.upper_bound(Prefix::of_host(address));
  for (const auto* entry = after != subnets_.begin() ? &*std::prev(after) : nullptr; entry != nullptr;
       entry = entry->second.within) {
    if (entry->first.contains(address)) return entry->second.owners;
  }
  return kNowhere;
}

const Place& AddressPlan::place_of(const IpAddress& address, NodeId seen_from) const {
  const Place& owners = owners_of(address);
  if (!owners.nodes.empty()) return owners;
  const auto exits = internet_exits_.find(seen_from);
  return exits != internet_exits_.end() && is_internet(address) ? exits->second : kNowhere;
}

Place AddressPlan::named(NodeId name) const {
  const auto site = sites_.find(name);
  return site != sites_.end() ? site->second : Place{{name}};
}

const Place& AddressPlan::site_of(NodeId node) const {
  const auto name = site_names_.find(node);
  return name != site_names_.end() ? sites_.at(name->second) : kNowhere;
}

bool AddressPlan::may_start(NodeId entry, const IpAddress& source, NodeId exit,
                            const IpAddress& destination) const {
  return source.family == destination.family && owners_of(source).has(entry) &&
         place_of(destination, entry).has(exit);
}

}  // namespace shortpipe::tunnel
