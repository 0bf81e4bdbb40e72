#pragma once

#include <map>
#include <set>
#include <tuple>

#include "base/address.hpp"
#include "os/netlink_socket.hpp"

// Devices, addresses, routes and policy rules.
namespace shortpipe::os {

inline constexpr int kLoopbackDevice = 1;
inline constexpr uint32_t kMainTable = 254;
inline constexpr uint32_t kLocalTable = 255;

struct Device {
  int index = 0;
  std::string name;
  bool up = false;
  uint32_t mtu = 0;
  bool has_master = false;
  std::map<int, uint32_t> ipv4_options;  // by IPV4_DEVCONF_*
};

struct AssignedAddress {
  int device = 0;
  IpAddress address;
  Prefix network;  // what the address puts on the device's link
  bool global = false;
  bool tentative = false;  // still being checked for duplicates, so it cannot be a route's source
};

struct KernelRoute {
  enum class Type {
    kUnicast,
    kLocal,        // deliver to this host
    kUnreachable,  // refuse
    kThrow,        // go on to the next policy rule
    kOther,
  };

  uint32_t table = kMainTable;
  Prefix to;
  uint32_t metric = 1;
  Type type = Type::kUnicast;
  int device = 0;  // none for a route that leads nowhere
  std::optional<IpAddress> source;
  uint32_t mtu = 0;
  bool foreign = false;  // it does not have the protocol `kernel`

  // What tells routes apart in the kernel. Adding one replaces any that is in the same place.
  auto place() const { return std::tuple(table, to, metric); }
  bool operator==(const KernelRoute&) const = default;
};

struct PolicyRule {
  uint32_t priority = 0;
  Family family = Family::kIpv4;

  // Which packets it is for. What is zero or empty matches any.
  uint32_t mark = 0;
  uint32_t mark_mask = 0;
  std::string arriving_on;
  std::string bound_to;  // the device that the packet's socket is bound to
  std::optional<Prefix> from;
  std::optional<Prefix> to;
  uint8_t protocol = 0;
  uint16_t from_port = 0;
  uint16_t to_port = 0;
  bool has_other_selector = false;  // such as a user or a VRF
  bool inverted = false;            // it is for all the others

  // With none of these, the rule does nothing but be the target of others.
  uint32_t table = 0;
  std::optional<uint32_t> ignores_routes_up_to;  // of that length or shorter
  uint32_t skip_to = 0;
  bool refuses = false;

  bool foreign = false;  // not made as `Netlink` makes them

  auto operator<=>(const PolicyRule&) const = default;
};

// Works on the network namespace in which it was made. Failures throw std::system_error.
class Netlink {
 public:
  Netlink();
  NetlinkSocket& socket() { return socket_; }

  std::optional<Device> device(int index);
  std::vector<Device> devices();
  // Brings it up, outside any bridge or VRF. Unlike /proc/sys, this sets its options in a container too.
  void configure(const Device& wanted);
  void set_up(const std::string& device, unsigned queue_length);
  void set_up(int device);

  std::vector<AssignedAddress> addresses();
  void add_address(int device, const IpAddress& address);  // unless it exists
  void remove_address(int device, const IpAddress& address);

  std::vector<KernelRoute> routes_in(uint32_t table);
  // Whether a packet with the mark could leave by the device for an address that has no route of its own.
  bool has_default_route(int device, Family family, uint32_t mark);
  void add_route(const KernelRoute& route);  // or replaces it
  void remove_route(const KernelRoute& route);

  std::vector<PolicyRule> rules();
  void add_rule(const PolicyRule& rule);
  void remove_rule(const PolicyRule& rule);

 private:
  NetlinkSocket socket_;
};

// Tells what has changed, by whatever program.
class NetlinkWatch {
 public:
  struct Changes {
    std::set<int> devices;  // or their addresses
    bool rules = false;
    std::set<uint32_t> tables;
    bool default_route = false;
    bool unknown = false;  // too much to tell
  };

  NetlinkWatch();
  int descriptor() const { return socket_.descriptor(); }
  Changes read();

 private:
  NetlinkSocket socket_;
};

}  // namespace shortpipe::os
