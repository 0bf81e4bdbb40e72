#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/address.hpp"

struct nl_sock;

namespace shortpipe::os {

inline constexpr uint32_t kMainTable = 254;

struct KernelRoute {
  enum class Type {
    kUnicast,
    kLocal,        // deliver to this host
    kUnreachable,  // refuse
    kThrow,        // go on to the next policy rule
  };

  uint32_t table = kMainTable;
  Prefix to;
  uint32_t metric = 1;
  Type type = Type::kUnicast;
  std::string device;  // empty for a route that leads nowhere
  std::optional<IpAddress> source;

  // What tells routes apart in the kernel. Adding one replaces any that is in the same place.
  auto place() const { return std::tuple(table, to, metric); }
};

struct PolicyRule {
  uint32_t priority = 0;
  Family family = Family::kIpv4;

  // Which packets it is for. What is zero or empty matches any.
  uint32_t mark = 0;
  std::string arriving_on;
  std::optional<Prefix> from;
  std::optional<Prefix> to;
  uint8_t protocol = 0;
  uint16_t from_port = 0;
  uint16_t to_port = 0;
  bool inverted = false;  // it is for all the others

  // With neither a table nor `skip_to`, the rule does nothing but be the target of others.
  uint32_t table = 0;
  bool ignores_default_route = false;
  uint32_t skip_to = 0;

  auto operator<=>(const PolicyRule&) const = default;
};

// Links, addresses, routes and rules of the network namespace in which it was made. Failures throw.
class Netlink {
 public:
  Netlink();

  void set_up(const std::string& device, unsigned queue_length);
  // One of the IPV4_DEVCONF_* options. Unlike /proc/sys, this is writable in a container.
  void set_ipv4_option(const std::string& device, int option, uint32_t value);
  void add_address(const std::string& device, const Prefix& address);  // unless it exists
  void remove_address(const std::string& device, const Prefix& address) noexcept;
  std::vector<IpAddress> addresses();
  void add_route(const KernelRoute& route);  // or replaces it
  void remove_route(const KernelRoute& route) noexcept;
  // Enough of each to remove it by.
  std::vector<KernelRoute> routes_in(std::span<const uint32_t> tables);
  void add_rule(const PolicyRule& rule);  // unless it exists
  // Removes the first rule that has all of `rule`'s fields, and returns whether there was one.
  bool remove_rule(const PolicyRule& rule) noexcept;

 private:
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

}  // namespace shortpipe::os
