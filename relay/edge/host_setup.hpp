#pragma once

#include "os/fd.hpp"
#include "os/nftables.hpp"
#include "relay/edge/routing_plan.hpp"
#include "relay/edge/ruleset.hpp"

namespace shortpipe::relay {

// The addresses, routes, rules and nftables table that steer an edge's traffic into its TUN and its legs.
// It takes over what an earlier daemon left. All is undone on destruction, unless the role blocks when down.
class HostSetup {
 public:
  // Only the holder of the TUN may make one, which keeps two processes from undoing each other's work.
  HostSetup();
  HostSetup(const HostSetup&) = delete;
  ~HostSetup();

  // `ports` has an entry for each family in use. If this throws, the set-up before it stands.
  void apply(const EdgeRole& role, const PortsByFamily& ports);
  void clear();

 private:
  void take_over();
  std::vector<IpAddress> addresses_of_other_devices();
  void install(const RoutingPlan& plan);
  void remove_all_but(const RoutingPlan& plan) noexcept;

  os::Netlink netlink_;
  os::Nftables nftables_;
  RoutingPlan installed_;
  std::optional<RoutingPlan> plan_;
  std::string ruleset_;
  std::optional<bool> blocks_when_down_;  // until it is known, an earlier block is left alone
};

// Creates the TUN, or throws an error that names the likely cause.
os::Fd open_own_tun();

// Whether a daemon with `when_down: block` has set its routes up here. It may be running or not.
bool host_has_block();
// Removes all that a daemon which is not running has left on the host.
void clear_host();

}  // namespace shortpipe::relay
