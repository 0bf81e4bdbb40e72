#pragma once

#include <map>

#include "config/network.hpp"
#include "os/netlink.hpp"
#include "os/nftables.hpp"

namespace shortpipe::relay {

// An edge's two listeners of one family, on loopback.
struct ListenerPorts {
  uint16_t transparent = 0;
  uint16_t plain = 0;  // accepts nothing; see the rule that names it
};

// The addresses, routes, rules and nftables table that steer an edge's traffic into its TUN and its legs.
// All of it is undone on destruction. After a crash only the rules and one route stay, and they are inert.
class HostSetup {
 public:
  // `ports` has an entry for each family in use.
  HostSetup(const config::Network& network, const config::Node& self,
            const std::map<Family, ListenerPorts>& ports);

 private:
  // A member of its own, so that a constructor that fails half-way also cleans up.
  struct Routing {
    ~Routing();
    os::Netlink netlink;
    std::vector<os::PolicyRule> rules;
    std::vector<os::KernelRoute> routes;
  };

  void configure_tun(const config::Node& self);
  void exempt_lanes(const config::Network& network, const config::Node& self);
  void route(Family family, const config::Node& self, const std::vector<Prefix>& remote);

  Routing routing_;
  os::Nftables nftables_;
};

std::vector<Prefix> prefixes_of(const config::Node& node);

}  // namespace shortpipe::relay
