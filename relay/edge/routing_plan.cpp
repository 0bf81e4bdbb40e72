#include "relay/edge/routing_plan.hpp"

#include <netinet/in.h>

#include <algorithm>

#include "relay/edge/marks.hpp"
#include "tunnel/packet/internet.hpp"

namespace shortpipe::relay {
namespace {

using os::PolicyRule;
using Rules = std::set<PolicyRule>;
using Type = os::KernelRoute::Type;

enum Priority : uint32_t {
  kLanes = kFirstRulePriority,
  kSourceCheck,
  kArrived,
  kLoopback,
  kRemote,
  kNameServers,
  kForInternet,
  kNotForInternet,
  kLocalNetworks,
  kInternet,
  kEnd,
  kErrors = kLastResortPriority,
  kInternetAnyway,
};

// Behind the route into the TUN, so that it takes over at the instant at which the TUN goes.
constexpr uint32_t kBlockMetric = 4096;

void add_rules(Rules& rules, Family family, std::initializer_list<PolicyRule> added) {
  for (PolicyRule rule : added) {
    rule.family = family;
    rules.insert(rule);
  }
}

void add_edge_rules(Rules& rules, Family family) {
  add_rules(rules, family,
            {{.priority = kLanes, .mark = kLaneMark, .skip_to = kEnd},
             // With src_valid_mark, the check of a packet's source uses its mark, as if it came from lo.
             {.priority = kSourceCheck, .mark = kArrivedMark, .arriving_on = "lo", .skip_to = kRemote},
             {.priority = kArrived, .mark = kArrivedMark, .table = kLegTable},
             {.priority = kLoopback, .mark = kLoopbackMark, .table = kLegTable},
             {.priority = kRemote, .table = kTunTable},
             {.priority = kEnd},
             // A far router's address passes that check even on a host with no route to it.
             {.priority = kErrors, .mark = kErrorMark, .table = kLegTable}});
}

// Only two kinds of look-up see the default route into the TUN: that of a packet which nftables has marked,
// and that of a program which has yet to be given a source address. So the replies of an inbound session,
// and rp_filter's check of its packets, find the host's own routes, whether the daemon lives or not.
void add_internet_rules(Rules& rules, Family family) {
  const IpAddress none{family};
  const IpAddress upper_half{family, {0x80}};
  for (const uint16_t port : kNameServerPorts)
    add_rules(rules, family,
              {{.priority = kNameServers, .arriving_on = "lo", .to_port = port, .skip_to = kEnd}});
  add_rules(rules, family,
            {{.priority = kForInternet, .mark = kInternetMark, .skip_to = kLocalNetworks},
             // In IPv6 a look-up without a source matches no `from` at all, which has the same effect.
             {.priority = kForInternet, .from = Prefix::of_host(none), .skip_to = kLocalNetworks},
             {.priority = kNotForInternet, .from = Prefix{none, 1}, .skip_to = kEnd},
             {.priority = kNotForInternet, .from = Prefix{upper_half, 1}, .skip_to = kEnd},
             {.priority = kLocalNetworks, .table = os::kMainTable, .ignores_default_route = true},
             {.priority = kInternet, .table = kInternetTable},
             // A program's packet needs some route before it can be marked, and the host may have no default.
             {.priority = kInternetAnyway, .mark = kLaneMark, .inverted = true, .table = kInternetTable}});
}

// Strict rp_filter checks a lane's incoming packets without their mark, and would expect those from a
// neighbour inside a remote subnet to come from the TUN. It does see their ports.
void exempt_lanes(Rules& rules, const EdgeRole& role, uint8_t protocol) {
  for (const auto& [address, port] : role.peers) {
    if (!address.is_v4() || !contains(role.remote, address)) continue;
    // The check reads ports only if some rule that is not limited to lo asks for them.
    rules.insert({.priority = kLanes,
                  .to = Prefix::of_host(address),
                  .protocol = protocol,
                  .to_port = port,
                  .skip_to = kEnd});
    if (role.lane_port == 0) continue;
    rules.insert({.priority = kLanes,
                  .arriving_on = "lo",
                  .protocol = protocol,
                  .from_port = role.lane_port,
                  .skip_to = kEnd});
  }
}

// Programs on this host must speak from an address that the other nodes know as this node's.
std::optional<IpAddress> source_for(const EdgeRole& role, Family family,
                                    std::span<const IpAddress> host_addresses) {
  for (const IpAddress& ip : role.ips) {
    if (ip.family == family) return ip;
  }
  for (const IpAddress& address : host_addresses) {
    if (address.family == family && contains(role.subnets, address)) return address;
  }
  return std::nullopt;
}

void add_family(RoutingPlan& plan, const EdgeRole& role, Family family,
                const std::optional<IpAddress>& source) {
  const Prefix everything{{family}, 0};
  const auto into_tun = [&](uint32_t table, const Prefix& to) {
    plan.add({.table = table, .to = to, .device = kTunName, .source = source});
    if (role.blocks_when_down) plan.add({table, to, kBlockMetric, Type::kUnreachable});
  };
  for (const Prefix& prefix : of_family(role.remote, family)) into_tun(kTunTable, prefix);
  plan.add({.table = kLegTable, .to = everything, .type = Type::kLocal, .device = "lo"});
  add_edge_rules(plan.rules, family);
  if (!role.uses_exit) return;

  into_tun(kInternetTable, everything);
  for (const auto& excepted :
       {of_family(tunnel::non_internet_prefixes(), family), of_family(role.own, family)}) {
    for (const Prefix& prefix : excepted)
      plan.add({.table = kInternetTable, .to = prefix, .type = Type::kThrow});
  }
  add_internet_rules(plan.rules, family);
}

}  // namespace

RoutingPlan plan_routing(const EdgeRole& role, const std::set<Family>& families,
                         std::span<const IpAddress> host_addresses) {
  RoutingPlan plan{.addresses = {role.ips.begin(), role.ips.end()}};
  // Even the loose rp_filter fails on a device with no IPv4 address. RFC 7600 sets this one aside.
  if (std::ranges::none_of(role.ips, &IpAddress::is_v4))
    plan.addresses.insert({Family::kIpv4, {192, 0, 0, 8}});
  for (const Family family : families)
    add_family(plan, role, family, source_for(role, family, host_addresses));
  if (families.contains(Family::kIpv4)) {
    exempt_lanes(plan.rules, role, IPPROTO_TCP);
    if (role.has_quic) exempt_lanes(plan.rules, role, IPPROTO_UDP);
  }
  return plan;
}

std::set<PolicyRule> patterns_of_all_rules() {
  Rules rules{{.priority = kLanes, .protocol = IPPROTO_TCP, .skip_to = kEnd},
              {.priority = kLanes, .protocol = IPPROTO_UDP, .skip_to = kEnd}};
  for (const Family family : {Family::kIpv4, Family::kIpv6}) {
    add_edge_rules(rules, family);
    add_internet_rules(rules, family);
  }
  return rules;
}

}  // namespace shortpipe::relay
