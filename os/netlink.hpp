#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"

struct nl_sock;

namespace shortpipe::os {

struct KernelRoute {
  Prefix to;
  std::string device;
  uint32_t table = 254;  // main
  std::optional<IpAddress> source;
  bool local = false;  // deliver to this host
};

struct PolicyRule {
  Family family = Family::kIpv4;
  uint32_t priority = 0;
  uint32_t mark = 0;        // 0: any
  std::string arriving_on;  // empty: any device
  std::optional<Endpoint> tcp_to;
  uint16_t tcp_from_port = 0;  // 0: any
  uint32_t table = 0;          // look here,
  uint32_t skip_to = 0;        // or go on at this priority,
  bool only_a_target = false;  // or do nothing
};

// Links, addresses, routes and rules of the network namespace in which it was made. Failures throw.
class Netlink {
 public:
  Netlink();

  void set_up(const std::string& device, unsigned queue_length);
  // One of the IPV4_DEVCONF_* options. Unlike /proc/sys, this is writable in a container.
  void set_ipv4_option(const std::string& device, int option, uint32_t value);
  void add_address(const std::string& device, const Prefix& address);
  std::vector<IpAddress> addresses();
  void add_route(const KernelRoute& route);  // or replaces it
  void remove_route(const KernelRoute& route) noexcept;
  void add_rule(const PolicyRule& rule);  // unless it exists
  void remove_rule(const PolicyRule& rule) noexcept;

 private:
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

}  // namespace shortpipe::os
