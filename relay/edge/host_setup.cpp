#include "relay/edge/host_setup.hpp"

#include <linux/ip.h>

#include <algorithm>
#include <ranges>
#include <system_error>

#include "os/tun.hpp"
#include "relay/edge/marks.hpp"
#include "relay/log.hpp"

namespace shortpipe::relay {

// A repaired loss releases a round trip's worth of packets at once, and their answers come back as fast.
constexpr unsigned kTunQueue = 8192;
constexpr std::array kOwnTables{kTunTable, kLegTable, kInternetTable};

HostSetup::HostSetup() {
  // A SYN that is written back comes from an address behind another device, or from this host's own.
  netlink_.set_ipv4_option(kTunName, IPV4_DEVCONF_ACCEPT_LOCAL, 1);
  netlink_.set_ipv4_option(kTunName, IPV4_DEVCONF_RP_FILTER, 2);
  netlink_.set_ipv4_option(kTunName, IPV4_DEVCONF_SRC_VMARK, 1);
  netlink_.set_up(kTunName, kTunQueue);
  take_over();
}

// Nothing that may be blocking traffic is removed before its successor stands.
void HostSetup::take_over() {
  for (const os::KernelRoute& route : netlink_.routes_in(kOwnTables)) installed_.add(route);
  for (const os::PolicyRule& pattern : patterns_of_all_rules()) {
    if (pattern.protocol != 0) {
      while (netlink_.remove_rule(pattern)) continue;  // for the lanes of an earlier file
    } else {
      installed_.rules.insert(pattern);
    }
  }
}

HostSetup::~HostSetup() {
  if (!blocks_when_down_) return;
  if (*blocks_when_down_) {
    log::warn(
        "when_down is block, so traffic for the other nodes stays blocked; `shortpipe unblock` lifts that");
  } else {
    remove_all_but({});
  }
}

void HostSetup::apply(const EdgeRole& role, const PortsByFamily& ports) {
  // A start that fails must not lift the block of the run before it.
  if (!plan_) blocks_when_down_ = role.blocks_when_down;
  std::set<Family> families;
  for (const auto& [family, unused] : ports) families.insert(family);
  RoutingPlan plan = plan_routing(role, families, addresses_of_other_devices());
  std::string ruleset = ruleset_for(role, ports);
  try {
    install(plan);
    if (ruleset != ruleset_) nftables_.run(ruleset);
  } catch (...) {
    if (plan_) {
      install(*plan_);
      remove_all_but(*plan_);
    }
    throw;
  }
  remove_all_but(plan);
  plan_ = std::move(plan);
  ruleset_ = std::move(ruleset);
  blocks_when_down_ = role.blocks_when_down;
}

void HostSetup::clear() {
  remove_all_but({});
  nftables_.run(removal_of_block_table());
}

std::vector<IpAddress> HostSetup::addresses_of_other_devices() {
  std::vector<IpAddress> addresses = netlink_.addresses();
  for (const IpAddress& own : installed_.addresses) {
    // Another device may have the same address.
    if (const auto found = std::ranges::find(addresses, own); found != addresses.end())
      addresses.erase(found);
  }
  return addresses;
}

void HostSetup::install(const RoutingPlan& plan) {
  for (const IpAddress& address : plan.addresses) {
    netlink_.add_address(kTunName, Prefix::of_host(address));
    installed_.addresses.insert(address);
  }
  for (const auto& [place, route] : plan.routes) {
    netlink_.add_route(route);
    installed_.add(route);
  }
  // In rising order, and out in falling order: a rule is never without those that make exceptions to it.
  for (const os::PolicyRule& rule : plan.rules) {
    netlink_.add_rule(rule);
    installed_.rules.insert(rule);
  }
}

void HostSetup::remove_all_but(const RoutingPlan& plan) noexcept {
  for (const os::PolicyRule& rule : std::views::reverse(installed_.rules)) {
    if (!plan.rules.contains(rule)) netlink_.remove_rule(rule);
  }
  for (const auto& [place, route] : installed_.routes) {
    if (!plan.routes.contains(place)) netlink_.remove_route(route);
  }
  for (const IpAddress& address : installed_.addresses) {
    if (!plan.addresses.contains(address)) netlink_.remove_address(kTunName, Prefix::of_host(address));
  }
  installed_ = plan;
}

os::Fd open_own_tun() {
  try {
    return os::open_tun(kTunName);
  } catch (const std::system_error& error) {
    const char* hint = error.code().value() == EBUSY
                           ? "a node is already running in this network namespace"
                           : "a node with `ip` or `subnets` needs CAP_NET_ADMIN and /dev/net/tun";
    throw std::runtime_error(std::string(error.what()) + "; " + hint);
  }
}

bool host_has_block() {
  return std::ranges::any_of(os::Netlink().routes_in(kOwnTables), [](const os::KernelRoute& route) {
    return route.type == os::KernelRoute::Type::kUnreachable;
  });
}

void clear_host() {
  const os::Fd tun = open_own_tun();
  HostSetup().clear();
}

}  // namespace shortpipe::relay
