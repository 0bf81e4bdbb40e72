#pragma once

#include <map>
#include <set>

#include "os/netlink.hpp"
#include "relay/edge/role.hpp"

namespace shortpipe::relay {

// The TUN's addresses, and the routes and policy rules that lead into the TUN and the legs.
struct RoutingPlan {
  std::set<IpAddress> addresses;
  std::map<decltype(os::KernelRoute().place()), os::KernelRoute> routes;
  std::set<os::PolicyRule> rules;  // by priority

  void add(const os::KernelRoute& route) { routes.insert_or_assign(route.place(), route); }
};

// `host_addresses` are those of the host's other devices.
RoutingPlan plan_routing(const EdgeRole& role, const std::set<Family>& families,
                         std::span<const IpAddress> host_addresses);

// Between them, these match every rule of any plan.
std::set<os::PolicyRule> patterns_of_all_rules();

}  // namespace shortpipe::relay
