#include <fmt/core.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include <algorithm>

#include "os/netlink.hpp"
#include "os/netlink_address.hpp"

namespace shortpipe::os {
namespace {

using Type = KernelRoute::Type;

// In the order of KernelRoute::Type.
constexpr std::array<uint8_t, 4> kRouteTypes{RTN_UNICAST, RTN_LOCAL, RTN_UNREACHABLE, RTN_THROW};
constexpr std::array<uint8_t, 4> kRouteScopes{RT_SCOPE_LINK, RT_SCOPE_HOST, RT_SCOPE_UNIVERSE,
                                              RT_SCOPE_UNIVERSE};

// systemd-networkd removes routes and rules that are not its own, unless they seem to be the kernel's.
constexpr uint8_t kProtocol = RTPROT_KERNEL;

NetlinkRequest about_route(uint16_t type, uint16_t flags, rtmsg header, const KernelRoute& route) {
  header.rtm_family = to_af(route.to.address.family);
  header.rtm_dst_len = route.to.length;
  header.rtm_protocol = !route.foreign ? kProtocol : type == RTM_NEWROUTE ? RTPROT_STATIC : RTPROT_UNSPEC;
  NetlinkRequest request(type, flags, header);
  request.put(RTA_TABLE, route.table);
  request.put_bytes(RTA_DST, route.to.address.bytes());
  request.put(RTA_PRIORITY, route.metric);
  return request;
}

std::optional<KernelRoute> parse_route(const NetlinkMessage& message) {
  const auto [header, attributes] = message.split<rtmsg>();
  const std::optional<Family> family = from_af(header.rtm_family);
  if (!family) return std::nullopt;
  KernelRoute route{
      .table = attributes.get(RTA_TABLE),
      .to = {address_in(attributes.bytes(RTA_DST), *family), header.rtm_dst_len},
      .metric = attributes.get(RTA_PRIORITY),
      .type = static_cast<Type>(std::ranges::find(kRouteTypes, header.rtm_type) - kRouteTypes.begin()),
      .mtu = attributes.nested(RTA_METRICS).get(RTAX_MTU),
      .foreign = header.rtm_protocol != kProtocol};
  if (route.type == Type::kUnicast || route.type == Type::kLocal) route.device = attributes.get<int>(RTA_OIF);
  if (const NetlinkBytes source = attributes.bytes(RTA_PREFSRC); !source.empty())
    route.source = address_in(source, *family);
  return route;
}

NetlinkRequest about_rule(uint16_t type, uint16_t flags, const PolicyRule& rule) {
  const uint8_t action = rule.table != 0 ? FR_ACT_TO_TBL : rule.skip_to != 0 ? FR_ACT_GOTO : FR_ACT_NOP;
  NetlinkRequest request(type, flags,
                         fib_rule_hdr{.family = to_af(rule.family),
                                      .dst_len = static_cast<uint8_t>(rule.to ? rule.to->length : 0),
                                      .src_len = static_cast<uint8_t>(rule.from ? rule.from->length : 0),
                                      .action = action,
                                      .flags = rule.inverted ? FIB_RULE_INVERT : 0U});
  request.put(FRA_PROTOCOL, kProtocol);
  request.put(FRA_PRIORITY, rule.priority);
  if (rule.mark_mask != 0) {
    request.put(FRA_FWMARK, rule.mark);
    request.put(FRA_FWMASK, rule.mark_mask);
  }
  if (!rule.arriving_on.empty()) request.put_text(FRA_IIFNAME, rule.arriving_on);
  if (!rule.bound_to.empty()) request.put_text(FRA_OIFNAME, rule.bound_to);
  if (rule.from) request.put_bytes(FRA_SRC, rule.from->address.bytes());
  if (rule.to) request.put_bytes(FRA_DST, rule.to->address.bytes());
  if (rule.protocol != 0) request.put(FRA_IP_PROTO, rule.protocol);
  if (rule.from_port != 0) request.put(FRA_SPORT_RANGE, fib_rule_port_range{rule.from_port, rule.from_port});
  if (rule.to_port != 0) request.put(FRA_DPORT_RANGE, fib_rule_port_range{rule.to_port, rule.to_port});
  if (rule.table != 0) request.put(FRA_TABLE, rule.table);
  if (rule.ignores_routes_up_to) request.put(FRA_SUPPRESS_PREFIXLEN, *rule.ignores_routes_up_to);
  if (rule.skip_to != 0) request.put(FRA_GOTO, rule.skip_to);
  return request;
}

std::optional<PolicyRule> parse_rule(const NetlinkMessage& message) {
  const auto parts = message.split<fib_rule_hdr>();
  const fib_rule_hdr& header = parts.first;
  const NetlinkAttributes& attributes = parts.second;
  const std::optional<Family> family = from_af(header.family);
  if (!family) return std::nullopt;
  const auto prefix = [&](uint16_t type, unsigned length) {
    return length == 0 ? std::nullopt
                       : std::optional(Prefix{address_in(attributes.bytes(type), *family), length});
  };
  const auto has = [&](uint16_t type) { return !attributes.bytes(type).empty(); };
  PolicyRule rule{
      .priority = attributes.get(FRA_PRIORITY),
      .family = *family,
      .mark = attributes.get(FRA_FWMARK),
      .mark_mask = attributes.get(FRA_FWMASK),
      .arriving_on = attributes.text(FRA_IIFNAME),
      .bound_to = attributes.text(FRA_OIFNAME),
      .from = prefix(FRA_SRC, header.src_len),
      .to = prefix(FRA_DST, header.dst_len),
      .protocol = attributes.get<uint8_t>(FRA_IP_PROTO),
      .from_port = attributes.get<fib_rule_port_range>(FRA_SPORT_RANGE).start,
      .to_port = attributes.get<fib_rule_port_range>(FRA_DPORT_RANGE).start,
      .has_other_selector = header.tos != 0 || has(FRA_UID_RANGE) || has(FRA_L3MDEV) || has(FRA_TUN_ID),
      .inverted = (header.flags & FIB_RULE_INVERT) != 0,
      .table = header.action == FR_ACT_TO_TBL ? attributes.get(FRA_TABLE) : 0,
      .skip_to = attributes.get(FRA_GOTO),
      .refuses = header.action >= FR_ACT_BLACKHOLE,
      .foreign = attributes.get<uint8_t>(FRA_PROTOCOL) != kProtocol};
  if (has(FRA_SUPPRESS_PREFIXLEN) && attributes.get<int32_t>(FRA_SUPPRESS_PREFIXLEN) >= 0)
    rule.ignores_routes_up_to = attributes.get(FRA_SUPPRESS_PREFIXLEN);
  return rule;
}

}  // namespace

std::vector<KernelRoute> Netlink::routes_in(uint32_t table) {
  std::vector<KernelRoute> all;
  for (const uint8_t family : {AF_INET, AF_INET6}) {
    NetlinkRequest request(RTM_GETROUTE, NLM_F_DUMP, rtmsg{.rtm_family = family});
    request.put(RTA_TABLE, table);
    // A kernel with no IPv6 answers with the routes of its other families.
    std::ranges::copy_if(socket_.dump<KernelRoute>(request, parse_route), std::back_inserter(all),
                         [&](const KernelRoute& route) { return to_af(route.to.address.family) == family; });
  }
  return all;
}

// One look-up, since a router's main table takes most of a second to list.
bool Netlink::has_default_route(int device, Family family, uint32_t mark) {
  const IpAddress unrouted = *IpAddress::parse(family == Family::kIpv4 ? "192.88.99.255" : "3fff::1");
  NetlinkRequest request(RTM_GETROUTE, 0,
                         rtmsg{.rtm_family = to_af(family),
                               .rtm_dst_len = static_cast<uint8_t>(unrouted.bits()),
                               .rtm_flags = RTM_F_FIB_MATCH});
  request.put_bytes(RTA_DST, unrouted.bytes());
  request.put(RTA_OIF, device);
  request.put(RTA_MARK, mark);
  std::optional<KernelRoute> found;
  socket_.attempt(request, [&](const NetlinkMessage& message) { found = parse_route(message); });
  // A route with several next hops names no device.
  return found && found->type == Type::kUnicast && (found->device == device || found->device == 0);
}

void Netlink::add_route(const KernelRoute& route) {
  const auto type = static_cast<size_t>(route.type);
  NetlinkRequest request =
      about_route(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE,
                  {.rtm_scope = kRouteScopes.at(type), .rtm_type = kRouteTypes.at(type)}, route);
  if (route.device != 0) request.put(RTA_OIF, route.device);
  if (route.source) request.put_bytes(RTA_PREFSRC, route.source->bytes());
  if (route.mtu != 0) request.nest(RTA_METRICS, [&] { request.put(RTAX_MTU, route.mtu); });
  socket_.require(request, fmt::format("add a route to {} in table {}", to_string(route.to), route.table));
}

void Netlink::remove_route(const KernelRoute& route) {
  socket_.attempt(about_route(RTM_DELROUTE, 0, {.rtm_scope = RT_SCOPE_NOWHERE}, route));
}

std::vector<PolicyRule> Netlink::rules() {
  return socket_.dump<PolicyRule>({RTM_GETRULE, NLM_F_DUMP, fib_rule_hdr{}}, parse_rule);
}

void Netlink::add_rule(const PolicyRule& rule) {
  socket_.require(about_rule(RTM_NEWRULE, NLM_F_CREATE, rule),
                  fmt::format("add the routing rule {}", rule.priority));
}

void Netlink::remove_rule(const PolicyRule& rule) { socket_.attempt(about_rule(RTM_DELRULE, 0, rule)); }

}  // namespace shortpipe::os
