#include "relay/edge/host_setup.hpp"

#include <fmt/core.h>
#include <linux/ip.h>

#include <algorithm>

#include "relay/edge/marks.hpp"

namespace shortpipe::relay {
namespace {

// A repaired loss releases a round trip's worth of packets at once, and their answers come back as fast.
constexpr unsigned kTunQueue = 8192;
constexpr uint32_t kTunRule = kFirstRulePriority + 4;
constexpr uint32_t kLastRule = kFirstRulePriority + 5;

std::vector<Prefix> remote_prefixes(const config::Network& network, const config::Node& self, Family family) {
  std::vector<Prefix> remote;
  for (const config::Node& node : network.nodes) {
    if (node.name == self.name) continue;
    std::ranges::copy_if(prefixes_of(node), std::back_inserter(remote),
                         [&](const Prefix& prefix) { return prefix.address.family == family; });
  }
  return remote;
}

// Only numbers and addresses are put into this text, never a name from the file.
std::string rules_for(Family family, const std::vector<Prefix>& remote, const ListenerPorts& ports) {
  std::string elements;
  for (const Prefix& prefix : remote) elements += to_string(prefix) + ",";
  const bool v4 = family == Family::kIpv4;
  return fmt::format(R"(
    add set inet shortpipe remote_{ip} {{ type {type}; flags interval; elements = {{ {elements} }} }}

    # A held SYN that the daemon has written back into the TUN.
    add rule inet shortpipe prerouting iifname {tun} {ip} daddr @remote_{ip} tcp flags & (syn|ack) == syn \
      tproxy {ip} to {loopback}:{port} ct mark set {leg} meta mark set {arrived} accept
    # The kernel forwards no packet whose ports belong to a local socket, and an old leg may have these.
    # If it is in TIME-WAIT, tproxy ends it and then declines the plain listener, so the SYN goes on.
    # If it is open, it gets the SYN, and its answer makes the client reset it.
    add rule inet shortpipe prerouting {ip} daddr @remote_{ip} tcp flags & (syn|ack) == syn \
      socket transparent 1 tproxy {ip} to {loopback}:{plain} meta mark set {arrived}
    # Other SYNs go to the TUN, and the later packets of a leg to its socket.
    add rule inet shortpipe prerouting {ip} daddr @remote_{ip} tcp flags & (syn|ack) == syn accept
    add rule inet shortpipe prerouting {ip} daddr @remote_{ip} socket transparent 1 meta mark set {arrived} accept
    # A server behind DNAT, such as a published container, answers from an address that no leg has.
    add rule inet shortpipe prerouting {ip} daddr @remote_{ip} ct mark {leg} ct status dnat meta mark set {arrived}

    # Programs on this host never pass prerouting on their way to the TUN.
    add rule inet shortpipe output {ip} daddr @remote_{ip} tcp flags & (syn|ack) == syn accept
    add rule inet shortpipe output {ip} daddr @remote_{ip} ct mark {leg} meta mark set {local}

    add rule inet shortpipe input {ip} daddr {address} tcp dport {{ {port}, {plain} }} reject with tcp reset
  )",
                     fmt::arg("ip", v4 ? "ip" : "ip6"), fmt::arg("type", v4 ? "ipv4_addr" : "ipv6_addr"),
                     fmt::arg("address", v4 ? "127.0.0.1" : "::1"),
                     fmt::arg("loopback", v4 ? "127.0.0.1" : "[::1]"), fmt::arg("elements", elements),
                     fmt::arg("port", ports.transparent), fmt::arg("plain", ports.plain),
                     fmt::arg("tun", kTunName), fmt::arg("leg", kLegMark), fmt::arg("arrived", kArrivedMark),
                     fmt::arg("local", kLoopbackMark));
}

std::string table_for(const config::Node& self) {
  std::string table =
      fmt::format(R"(
    table inet shortpipe {{
      flags owner
      chain prerouting {{
        type filter hook prerouting priority mangle;
        iifname {tun} icmp type {{ destination-unreachable, time-exceeded, parameter-problem }} meta mark set {error}
      }}
      chain input {{ type filter hook input priority mangle; }}
      chain output {{
        type route hook output priority mangle;
        meta mark {leg} ct mark set {leg}
      }}
    }}
  )",
                  fmt::arg("leg", kLegMark), fmt::arg("tun", kTunName), fmt::arg("error", kErrorMark));
  if (self.masquerade) {
    table += fmt::format(R"(
      add chain inet shortpipe postrouting {{ type nat hook postrouting priority srcnat; }}
      add rule inet shortpipe postrouting iifname {0} oifname != {0} masquerade
    )",
                         kTunName);
  }
  return table;
}

}  // namespace

std::vector<Prefix> prefixes_of(const config::Node& node) {
  std::vector<Prefix> prefixes = node.subnets;
  for (const IpAddress& ip : node.ips) {
    if (!contains(node.subnets, ip)) prefixes.push_back(Prefix::of_host(ip));
  }
  return prefixes;
}

HostSetup::HostSetup(const config::Network& network, const config::Node& self,
                     const std::map<Family, ListenerPorts>& ports) {
  configure_tun(self);
  std::string commands = table_for(self);
  for (const auto& [family, port] : ports) {
    const std::vector<Prefix> remote = remote_prefixes(network, self, family);
    if (remote.empty()) continue;
    commands += rules_for(family, remote, port);
    route(family, self, remote);
  }
  if (ports.contains(Family::kIpv4)) exempt_lanes(network, self);
  nftables_.run(commands);
}

// Strict rp_filter checks a lane's incoming packets without their mark, and would expect those from a
// neighbour inside a remote subnet to come from the TUN. It does see their ports.
void HostSetup::exempt_lanes(const config::Network& network, const config::Node& self) {
  const std::vector<Prefix> remote = remote_prefixes(network, self, Family::kIpv4);
  const auto exempt = [&](os::PolicyRule rule) {
    rule.priority = kFirstRulePriority;
    rule.skip_to = kLastRule;
    routing_.netlink.add_rule(routing_.rules.emplace_back(rule));
  };
  for (const config::Node& peer : network.nodes) {
    const auto address = peer.address ? IpAddress::parse(peer.address->host) : std::nullopt;
    if (!address || !contains(remote, *address)) continue;
    // The check reads ports only if some rule that is not limited to lo asks for them.
    exempt({.tcp_to = Endpoint{*address, peer.address->port}});
    if (self.listen) exempt({.arriving_on = "lo", .tcp_from_port = self.listen->port});
  }
}

HostSetup::Routing::~Routing() {
  for (const os::PolicyRule& rule : rules) netlink.remove_rule(rule);
  for (const os::KernelRoute& route : routes) netlink.remove_route(route);
}

void HostSetup::configure_tun(const config::Node& self) {
  os::Netlink& netlink = routing_.netlink;
  // A SYN that is written back comes from an address behind another device, or from this host's own.
  netlink.set_ipv4_option(kTunName, IPV4_DEVCONF_ACCEPT_LOCAL, 1);
  netlink.set_ipv4_option(kTunName, IPV4_DEVCONF_RP_FILTER, 2);
  netlink.set_ipv4_option(kTunName, IPV4_DEVCONF_SRC_VMARK, 1);
  netlink.set_up(kTunName, kTunQueue);
  for (const IpAddress& ip : self.ips) netlink.add_address(kTunName, Prefix::of_host(ip));
  // Even the loose filter fails on a device with no IPv4 address. RFC 7600 sets this one aside.
  if (std::ranges::none_of(self.ips, &IpAddress::is_v4))
    netlink.add_address(kTunName, *Prefix::parse("192.0.0.8"));
}

void HostSetup::route(Family family, const config::Node& self, const std::vector<Prefix>& remote) {
  os::Netlink& netlink = routing_.netlink;
  // Programs on this host must speak from an address that the other nodes know as this node's.
  std::vector<IpAddress> sources = self.ips;
  std::ranges::copy_if(netlink.addresses(), std::back_inserter(sources),
                       [&](const IpAddress& address) { return contains(self.subnets, address); });
  const auto source = std::ranges::find(sources, family, &IpAddress::family);
  for (const Prefix& prefix : remote) {
    netlink.add_route(
        {prefix, kTunName, kTunTable, source != sources.end() ? std::optional(*source) : std::nullopt});
  }
  netlink.add_route(routing_.routes.emplace_back(
      os::KernelRoute{.to = {{family}, 0}, .device = "lo", .table = kLegTable, .local = true}));

  for (os::PolicyRule rule : std::initializer_list<os::PolicyRule>{
           {.priority = kLastRule, .only_a_target = true},
           {.priority = kFirstRulePriority, .mark = kLaneMark, .skip_to = kLastRule},
           // With src_valid_mark, the check of a packet's source uses its mark, as if it came from lo.
           {.priority = kFirstRulePriority + 1,
            .mark = kArrivedMark,
            .arriving_on = "lo",
            .skip_to = kTunRule},
           {.priority = kFirstRulePriority + 2, .mark = kArrivedMark, .table = kLegTable},
           {.priority = kFirstRulePriority + 3, .mark = kLoopbackMark, .table = kLegTable},
           {.priority = kTunRule, .table = kTunTable},
           // A far router's address passes that check even on a host with no route to it.
           {.priority = kLastResortPriority, .mark = kErrorMark, .table = kLegTable}}) {
    rule.family = family;
    netlink.add_rule(routing_.rules.emplace_back(rule));
  }
}

}  // namespace shortpipe::relay
