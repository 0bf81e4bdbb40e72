#include "relay/edge/role.hpp"

#include <algorithm>

namespace shortpipe::relay {

namespace {

std::span<const Prefix> within(const Prefix& whole, std::span<const Prefix> sorted) {
  const auto first = std::ranges::lower_bound(sorted, whole);
  return {first, std::partition_point(first, sorted.end(),
                                      [&](const Prefix& part) { return whole.contains(part.address); })};
}

// Appends what the sorted `holes` leave of `whole`.
void subtract(const Prefix& whole, std::span<const Prefix> holes, std::vector<Prefix>& left) {
  if (holes.empty()) return left.push_back(whole);
  if (holes.front() == whole) return;
  const Prefix lower{whole.address, whole.length + 1};
  for (const Prefix& half : {lower, Prefix{last_address(whole), lower.length}.network()})
    subtract(half, within(half, holes), left);
}

}  // namespace

EdgeRole::EdgeRole(const config::Network& network, const config::Node& self)
    : ips(self.ips),
      subnets(self.subnets),
      own(prefixes_of(self)),
      masquerades(self.masquerade),
      blocks_when_down(self.when_down == config::WhenDown::kBlock),
      uses_exit(self.internet_via.has_value()),
      is_exit(self.internet),
      bypasses_unreachable(self.when_unreachable == config::WhenUnreachable::kDirect),
      shares_hosts(!self.site.empty() && !self.masquerade),
      export_table(self.export_routes),
      virtual_ip(self.virtual_ip) {
  for (const Endpoint& local : self.listen) lane_ports.insert(local.port);
  std::vector<Prefix> sorted_own = own;
  std::ranges::sort(sorted_own);
  const auto add_peer = [this](const std::optional<HostPort>& dialled) {
    if (const auto address = dialled ? IpAddress::parse(dialled->host) : std::nullopt)
      peers.push_back({*address, dialled->port});
  };
  for (const config::Node& node : network.nodes) {
    if (node.name == self.name) continue;
    for (const Prefix& prefix : prefixes_of(node)) {
      if (!std::ranges::binary_search(sorted_own, prefix)) routed[prefix].push_back(node.name);
    }
    if (node.internet_via && is_exit && self.answers_to(*node.internet_via))
      std::ranges::copy(prefixes_of(node), std::back_inserter(served));
    add_peer(node.address);
  }
  for (const auto& [prefix, nodes] : routed) {
    const std::span<const Prefix> holes = within(prefix, sorted_own);
    nested.insert(nested.end(), holes.begin(), holes.end());
    subtract(prefix, holes, remote);
  }
  for (const config::Segment& segment : network.segments) {
    std::ranges::for_each(segment.address, add_peer);
    if (std::ranges::count(segment.between, self.name) == 0) continue;
    for (const std::optional<config::HttpProxy>& proxy : segment.proxy) {
      if (proxy) add_peer(proxy->address);
    }
    has_quic |= segment.transport != Transport::kTcp;
    needs_quic |= needs_udp(segment.transport);
  }
}

bool EdgeRole::forwards(Family family) const {
  return !of_family(subnets, family).empty() || !of_family(served, family).empty();
}

std::vector<Prefix> prefixes_of(const config::Node& node) {
  std::vector<Prefix> prefixes = node.subnets;
  for (const IpAddress& ip : node.ips) {
    // In a subnet that a site shares, it is still this node's alone.
    const bool is_covered = node.site.empty() ? contains(node.subnets, ip)
                                              : std::ranges::count(node.subnets, Prefix::of_host(ip)) > 0;
    if (!is_covered) prefixes.push_back(Prefix::of_host(ip));
  }
  return prefixes;
}

std::vector<Prefix> of_family(std::span<const Prefix> prefixes, Family family) {
  std::vector<Prefix> chosen;
  std::ranges::copy_if(prefixes, std::back_inserter(chosen),
                       [&](const Prefix& prefix) { return prefix.address.family == family; });
  return chosen;
}

}  // namespace shortpipe::relay
