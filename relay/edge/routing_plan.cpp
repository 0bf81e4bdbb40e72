#include "relay/edge/routing_plan.hpp"

#include <netinet/in.h>

#include <algorithm>

#include "relay/marks.hpp"
#include "tunnel/ip/internet.hpp"

namespace shortpipe::relay {
namespace {

using os::PolicyRule;
using Rules = std::set<PolicyRule>;
using Type = os::KernelRoute::Type;

// From the survey's first priority on.
enum MovablePriority : uint32_t { kExceptions, kRemote, kAfterRemote };
static_assert(kAfterRemote + 1 == kMovablePriorities);

enum Priority : uint32_t {
  kHostRoutes = kFirstRulePriority + kAfterRemote,
  kForInternet,
  kNotForInternet,
  kLocalNetworks,
  kInternet,
  kEnd = kGreatestRulePriority,
  kErrors = kLastResortPriority,
  kInternetAnyway,
};

// Even the loose rp_filter fails on a device with no IPv4 address. RFC 7600 sets this one aside.
constexpr IpAddress kDummyAddress{Family::kIpv4, {192, 0, 0, 8}};

// Behind the route into the TUN, so that it takes over at the instant at which the TUN goes.
constexpr uint32_t kBlockMetric = 4096;

void add_rules(Rules& rules, Family family, std::initializer_list<PolicyRule> added) {
  for (PolicyRule rule : added) {
    rule.family = family;
    rules.insert(rule);
  }
}

void add_edge_rules(Rules& rules, Family family, uint32_t first) {
  // A host's rule that overwrites a leg's mark has its route looked up again. IPv4 would assume this one.
  if (family == Family::kIpv6)
    add_rules(rules, family, {{.priority = first + kExceptions, .bound_to = "lo", .table = kLegTable}});
  for (const uint32_t mark : {kToLegMark, kFromLegMark})
    add_rules(rules, family,
              {{.priority = first + kExceptions, .mark = mark, .mark_mask = ~0U, .table = kLegTable}});
  add_rules(rules, family,
            {
                {.priority = first + kExceptions,
                 .mark = kLaneMark,
                 .mark_mask = kTagMask,
                 .skip_to = first + kAfterRemote},
                {.priority = first + kRemote, .table = kTunTable},
                {.priority = first + kAfterRemote},
            });
  // With src_valid_mark, rp_filter sees this tag.
  if (family == Family::kIpv4)
    rules.insert({.priority = kErrors, .mark = kErrorTag, .mark_mask = kTagMask, .table = kLegTable});
}

// Only two kinds of look-up see the default route into the TUN: that of a packet which nftables has tagged,
// and that of a program which has yet to be given a source address. So the replies of an inbound session,
// and rp_filter's check of its packets, find the host's own routes, whether the daemon lives or not.
void add_internet_rules(Rules& rules, Family family) {
  const IpAddress none{family};
  const IpAddress upper_half{family, {0x80}};
  for (const uint16_t port : kNameServerPorts)
    add_rules(rules, family,
              {{.priority = kHostRoutes, .arriving_on = "lo", .to_port = port, .skip_to = kEnd}});
  add_rules(
      rules, family,
      {{.priority = kHostRoutes, .mark = kLaneMark, .mark_mask = kTagMask, .skip_to = kEnd},
       {.priority = kForInternet, .mark = kInternetTag, .mark_mask = kTagMask, .skip_to = kLocalNetworks},
       // In IPv6 a look-up without a source matches no `from` at all, which has the same effect.
       {.priority = kForInternet, .from = Prefix::of_host(none), .skip_to = kLocalNetworks},
       {.priority = kNotForInternet, .from = Prefix{none, 1}, .skip_to = kEnd},
       {.priority = kNotForInternet, .from = Prefix{upper_half, 1}, .skip_to = kEnd},
       {.priority = kLocalNetworks, .table = os::kMainTable, .ignores_routes_up_to = 0},
       {.priority = kInternet, .table = kInternetTable},
       {.priority = kEnd},
       // A program's packet needs some route before it can be tagged, and the host may have no default.
       {.priority = kInternetAnyway,
        .mark = kLaneMark,
        .mark_mask = kTagMask,
        .inverted = true,
        .table = kInternetTable}});
}

// Strict rp_filter checks a lane's incoming packets without their mark, and would expect those from a
// neighbour inside a remote subnet to come from the TUN. It does see their ports.
void exempt_lanes(Rules& rules, const EdgeRole& role, uint8_t protocol, uint32_t first) {
  for (const auto& [address, port] : role.peers) {
    if (!address.is_v4() || !contains(role.remote, address)) continue;
    // The check reads ports only if some rule that is not limited to lo asks for them.
    rules.insert({.priority = first + kExceptions,
                  .to = Prefix::of_host(address),
                  .protocol = protocol,
                  .to_port = port,
                  .skip_to = first + kAfterRemote});
    for (const uint16_t own_port : role.lane_ports) {
      rules.insert({.priority = first + kExceptions,
                    .arriving_on = "lo",
                    .protocol = protocol,
                    .from_port = own_port,
                    .skip_to = first + kAfterRemote});
    }
  }
}

// Programs on this host must speak from an address that the other nodes know as this node's.
std::optional<IpAddress> source_for(const EdgeRole& role, Family family, const HostSurvey& host) {
  if (const auto ip = std::ranges::find(role.ips, family, &IpAddress::family); ip != role.ips.end())
    return *ip;
  const auto stand_in = host.stand_ins.find(family);
  return stand_in != host.stand_ins.end() ? std::optional(stand_in->second) : std::nullopt;
}

void add_addresses(RoutingPlan& plan, const EdgeRole& role, const HostSurvey& host) {
  plan.addresses = {role.ips.begin(), role.ips.end()};
  // What the host masquerades gets the TUN's address. It is lent only where there may be such traffic, since
  // a program that picks its device for multicast by that address then gets the TUN.
  for (const auto& [family, address] : host.stand_ins) {
    if (host.has_other_networks.contains(family)) plan.addresses.insert(address);
  }
  std::erase_if(plan.addresses, [&](const IpAddress& address) { return !host.can_carry(address.family); });
  if (std::ranges::none_of(plan.addresses, &IpAddress::is_v4)) plan.addresses.insert(kDummyAddress);
}

void add_family(RoutingPlan& plan, const EdgeRole& role, Family family, const HostSurvey& host, int tun) {
  const Prefix everything{{family}, 0};
  const std::optional<IpAddress> source = source_for(role, family, host);
  const auto into_tun = [&](uint32_t table, const Prefix& to) {
    if (host.can_carry(family)) plan.add({.table = table, .to = to, .device = tun, .source = source});
    if (role.blocks_when_down) plan.add({table, to, kBlockMetric, Type::kUnreachable});
  };
  const auto leave_to_host = [&](const Prefix& to) {
    plan.add({.table = kTunTable, .to = to, .type = Type::kThrow});
  };
  for (const Prefix& prefix : of_family(role.nested, family)) leave_to_host(prefix);
  for (const HostSurvey::Overlap& overlap : host.overlaps) {
    if (overlap.local.address.family == family && overlap.local_stays()) leave_to_host(overlap.local);
  }
  for (const auto& [prefix, nodes] : role.routed) {
    if (prefix.address.family == family)
      role.bypassed.contains(prefix) ? leave_to_host(prefix) : into_tun(kTunTable, prefix);
  }
  if (host.can_carry(family)) {
    // The MTU keeps a leg from offering loopback's huge segments.
    plan.add({.table = kLegTable,
              .to = everything,
              .type = Type::kLocal,
              .device = os::kLoopbackDevice,
              .mtu = kTunMtu});
  }
  add_edge_rules(plan.rules, family, host.first_priority);
  if (!role.uses_exit) return;

  into_tun(kInternetTable, everything);
  for (const auto& excepted :
       {of_family(tunnel::non_internet_prefixes(), family), of_family(role.own, family)}) {
    for (const Prefix& prefix : excepted)
      plan.add({.table = kInternetTable, .to = prefix, .type = Type::kThrow});
  }
  add_internet_rules(plan.rules, family);
}

// Others use the kernel's protocol too, such as for a VRF, so the priority decides.
bool is_of_an_edge(const PolicyRule& rule) {
  if (rule.foreign) return false;
  if (rule.priority >= kLeastRulePriority)
    return rule.priority <= kEnd || rule.priority == kErrors || rule.priority == kInternetAnyway;
  // It has moved ahead.
  return rule.table == kTunTable || rule.table == kLegTable || rule.skip_to == rule.priority + kAfterRemote ||
         rule == PolicyRule{.priority = rule.priority, .family = rule.family};
}

}  // namespace

bool RoutingPlan::has(const os::KernelRoute& route) const {
  const auto found = routes.find(route.place());
  return found != routes.end() && found->second == route;
}

bool RoutingPlan::is_shadowed_by(const os::KernelRoute& other) const {
  const auto next = routes.upper_bound(other.place());
  return next != routes.end() && next->second.table == other.table && next->second.to == other.to &&
         next->second.type != Type::kUnreachable;
}

RoutingPlan plan_routing(const EdgeRole& role, const std::set<Family>& families, const HostSurvey& host,
                         int tun) {
  RoutingPlan plan;
  add_addresses(plan, role, host);
  for (const Family family : families) add_family(plan, role, family, host, tun);
  if (families.contains(Family::kIpv4)) {
    exempt_lanes(plan.rules, role, IPPROTO_TCP, host.first_priority);
    if (role.has_quic) exempt_lanes(plan.rules, role, IPPROTO_UDP, host.first_priority);
  }
  return plan;
}

RoutingPlan read_routing(os::Netlink& netlink, int tun) {
  RoutingPlan found;
  for (const os::AssignedAddress& entry : netlink.addresses()) {
    if (entry.device == tun) found.addresses.insert(entry.address);
  }
  for (const uint32_t table : kOwnTables) {
    for (const os::KernelRoute& route : netlink.routes_in(table)) {
      route.foreign ? found.foreign.push_back(route) : found.add(route);
    }
  }
  std::ranges::copy_if(netlink.rules(), std::inserter(found.rules, found.rules.end()), is_of_an_edge);
  return found;
}

}  // namespace shortpipe::relay
