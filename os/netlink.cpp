#include "os/netlink.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/inet.h>
#include <netlink/route/route.h>
#include <netlink/route/rule.h>

#include <algorithm>
#include <stdexcept>

namespace shortpipe::os {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

void require(int result, std::string_view what) {
  if (result < 0) throw std::runtime_error(fmt::format("{}: {}", what, nl_geterror(result)));
}

int to_af(Family family) { return family == Family::kIpv4 ? AF_INET : AF_INET6; }

int index_of(const std::string& device) { return static_cast<int>(if_nametoindex(device.c_str())); }

Owned<nl_addr> to_nl(const Prefix& prefix) {
  const auto bytes = prefix.address.bytes();
  Owned<nl_addr> address(nl_addr_build(to_af(prefix.address.family), bytes.data(), bytes.size()),
                         nl_addr_put);
  nl_addr_set_prefixlen(address.get(), static_cast<int>(prefix.length));
  return address;
}

IpAddress from_nl(int family, const nl_addr* address) {
  // A default route's destination has no bytes.
  IpAddress found{family == AF_INET ? Family::kIpv4 : Family::kIpv6};
  std::copy_n(static_cast<const uint8_t*>(nl_addr_get_binary_addr(address)),
              std::min<size_t>(nl_addr_get_len(address), found.octets.size()), found.octets.begin());
  return found;
}

Owned<rtnl_addr> to_nl(const std::string& device, const Prefix& wanted) {
  Owned<rtnl_addr> address(rtnl_addr_alloc(), rtnl_addr_put);
  rtnl_addr_set_ifindex(address.get(), index_of(device));
  rtnl_addr_set_local(address.get(), to_nl(wanted).get());
  if (!wanted.address.is_v4()) rtnl_addr_set_flags(address.get(), IFA_F_NODAD);
  return address;
}

// In the order of KernelRoute::Type.
constexpr std::array<uint8_t, 4> kRouteTypes{RTN_UNICAST, RTN_LOCAL, RTN_UNREACHABLE, RTN_THROW};
constexpr std::array<uint8_t, 4> kRouteScopes{RT_SCOPE_LINK, RT_SCOPE_HOST, RT_SCOPE_UNIVERSE,
                                              RT_SCOPE_UNIVERSE};

// systemd-networkd removes routes and rules that are not its own, unless they seem to be the kernel's.
constexpr uint8_t kProtocol = RTPROT_KERNEL;

Owned<rtnl_route> to_nl(const KernelRoute& wanted) {
  Owned<rtnl_route> route(rtnl_route_alloc(), rtnl_route_put);
  rtnl_route_set_dst(route.get(), to_nl(wanted.to).get());
  rtnl_route_set_table(route.get(), wanted.table);
  rtnl_route_set_protocol(route.get(), kProtocol);
  rtnl_route_set_priority(route.get(), wanted.metric);
  rtnl_route_set_type(route.get(), kRouteTypes.at(static_cast<size_t>(wanted.type)));
  rtnl_route_set_scope(route.get(), kRouteScopes.at(static_cast<size_t>(wanted.type)));
  if (wanted.source) rtnl_route_set_pref_src(route.get(), to_nl(Prefix::of_host(*wanted.source)).get());
  if (wanted.device.empty()) return route;
  rtnl_nexthop* hop = rtnl_route_nh_alloc();
  rtnl_route_nh_set_ifindex(hop, index_of(wanted.device));
  rtnl_route_add_nexthop(route.get(), hop);
  return route;
}

Owned<rtnl_rule> to_nl(const PolicyRule& wanted) {
  Owned<rtnl_rule> rule(rtnl_rule_alloc(), rtnl_rule_put);
  rtnl_rule_set_family(rule.get(), to_af(wanted.family));
  rtnl_rule_set_protocol(rule.get(), kProtocol);
  rtnl_rule_set_prio(rule.get(), wanted.priority);
  if (wanted.mark != 0) rtnl_rule_set_mark(rule.get(), wanted.mark);
  if (!wanted.arriving_on.empty()) rtnl_rule_set_iif(rule.get(), wanted.arriving_on.c_str());
  if (wanted.from) rtnl_rule_set_src(rule.get(), to_nl(*wanted.from).get());
  if (wanted.to) rtnl_rule_set_dst(rule.get(), to_nl(*wanted.to).get());
  if (wanted.protocol != 0) rtnl_rule_set_ipproto(rule.get(), wanted.protocol);
  if (wanted.from_port != 0) rtnl_rule_set_sport(rule.get(), wanted.from_port);
  if (wanted.to_port != 0) rtnl_rule_set_dport(rule.get(), wanted.to_port);
  if (wanted.table != 0) {
    rtnl_rule_set_action(rule.get(), FR_ACT_TO_TBL);
    rtnl_rule_set_table(rule.get(), wanted.table);
  } else if (wanted.skip_to != 0) {
    rtnl_rule_set_action(rule.get(), FR_ACT_GOTO);
    rtnl_rule_set_goto(rule.get(), wanted.skip_to);
  } else {
    rtnl_rule_set_action(rule.get(), FR_ACT_NOP);
  }
  return rule;
}

template <class Object>
std::vector<Object*> items_of(const Owned<nl_cache>& cache) {
  std::vector<Object*> items;
  for (nl_object* item = nl_cache_get_first(cache.get()); item != nullptr; item = nl_cache_get_next(item))
    items.push_back(reinterpret_cast<Object*>(item));
  return items;
}

template <class Edit>
void change_link(nl_sock* socket, const std::string& device, Edit edit) {
  rtnl_link* found = nullptr;
  require(rtnl_link_get_kernel(socket, 0, device.c_str(), &found), "find the device " + device);
  const Owned<rtnl_link> link(found, rtnl_link_put);
  const Owned<rtnl_link> change(rtnl_link_alloc(), rtnl_link_put);
  edit(change.get());
  require(rtnl_link_change(socket, link.get(), change.get(), 0), "configure the device " + device);
}

}  // namespace

Netlink::Netlink() : socket_(nl_socket_alloc(), nl_socket_free) {
  require(nl_connect(socket_.get(), NETLINK_ROUTE), "open a netlink socket");
}

void Netlink::set_up(const std::string& device, unsigned queue_length) {
  change_link(socket_.get(), device, [&](rtnl_link* change) {
    rtnl_link_set_flags(change, IFF_UP);
    rtnl_link_set_txqlen(change, queue_length);
  });
}

void Netlink::set_ipv4_option(const std::string& device, int option, uint32_t value) {
  change_link(socket_.get(), device,
              [&](rtnl_link* change) { rtnl_link_inet_set_conf(change, option, value); });
}

void Netlink::add_address(const std::string& device, const Prefix& address) {
  const int result = rtnl_addr_add(socket_.get(), to_nl(device, address).get(), 0);
  if (result != -NLE_EXIST)
    require(result, fmt::format("add the address {} to {}", to_string(address), device));
}

void Netlink::remove_address(const std::string& device, const Prefix& address) noexcept {
  rtnl_addr_delete(socket_.get(), to_nl(device, address).get(), 0);
}

std::vector<IpAddress> Netlink::addresses() {
  nl_cache* listed = nullptr;
  require(rtnl_addr_alloc_cache(socket_.get(), &listed), "list this host's addresses");
  const Owned<nl_cache> cache(listed, nl_cache_free);
  std::vector<IpAddress> found;
  for (rtnl_addr* entry : items_of<rtnl_addr>(cache)) {
    const int family = rtnl_addr_get_family(entry);
    // An address that is still being checked for duplicates cannot be a route's source.
    if ((family != AF_INET && family != AF_INET6) || (rtnl_addr_get_flags(entry) & IFA_F_TENTATIVE)) continue;
    found.push_back(from_nl(family, rtnl_addr_get_local(entry)));
  }
  return found;
}

void Netlink::add_route(const KernelRoute& route) {
  require(rtnl_route_add(socket_.get(), to_nl(route).get(), NLM_F_REPLACE),
          fmt::format("add a route to {} in table {}", to_string(route.to), route.table));
}

void Netlink::remove_route(const KernelRoute& route) noexcept {
  rtnl_route_delete(socket_.get(), to_nl(route).get(), 0);
}

std::vector<KernelRoute> Netlink::routes_in(std::span<const uint32_t> tables) {
  nl_cache* listed = nullptr;
  require(rtnl_route_alloc_cache(socket_.get(), AF_UNSPEC, 0, &listed), "list this host's routes");
  const Owned<nl_cache> cache(listed, nl_cache_free);
  std::vector<KernelRoute> found;
  for (rtnl_route* route : items_of<rtnl_route>(cache)) {
    const auto* type = std::ranges::find(kRouteTypes, rtnl_route_get_type(route));
    if (type == kRouteTypes.end() || std::ranges::count(tables, rtnl_route_get_table(route)) == 0) continue;
    const nl_addr* to = rtnl_route_get_dst(route);
    found.push_back({.table = rtnl_route_get_table(route),
                     .to = {from_nl(rtnl_route_get_family(route), to), nl_addr_get_prefixlen(to)},
                     .metric = rtnl_route_get_priority(route),
                     .type = static_cast<KernelRoute::Type>(type - kRouteTypes.begin())});
  }
  return found;
}

void Netlink::add_rule(const PolicyRule& rule) {
  const std::string what = fmt::format("add the routing rule {}", rule.priority);
  nl_msg* request = nullptr;
  require(rtnl_rule_build_add_request(to_nl(rule).get(), NLM_F_EXCL, &request), what);
  // libnl has no setter for these two.
  if (rule.inverted) static_cast<fib_rule_hdr*>(nlmsg_data(nlmsg_hdr(request)))->flags |= FIB_RULE_INVERT;
  if (rule.ignores_default_route) nla_put_u32(request, FRA_SUPPRESS_PREFIXLEN, 0);
  const int result = nl_send_sync(socket_.get(), request);  // frees the request
  if (result != -NLE_EXIST) require(result, what);
}

bool Netlink::remove_rule(const PolicyRule& rule) noexcept {
  return rtnl_rule_delete(socket_.get(), to_nl(rule).get(), 0) == 0;
}

}  // namespace shortpipe::os
