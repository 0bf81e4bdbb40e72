#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/rule.hpp"
#include "base/traffic_class.hpp"
#include "base/transport.hpp"
#include "base/units.hpp"
#include "config/keys.hpp"
#include "config/lab_link.hpp"

// The network file as typed, validated values: every name refers to a node, every chain has its segments.
namespace shortpipe::config {

inline constexpr uint16_t kDefaultPort = 7443;
inline constexpr uint16_t kDefaultHttpPort = 9743;
inline constexpr unsigned kMaxLanes = 32;

// What becomes of traffic for the other nodes while the daemon is not running.
enum class WhenDown : uint8_t { kDirect, kBlock };

// And of that for a node that cannot be reached.
enum class WhenUnreachable : uint8_t { kRefuse, kDirect };

struct Node {
  std::string name;
  std::vector<PublicKey> public_keys;  // two while rotating; none only in a lab file
  std::optional<HostPort> address;
  std::vector<Endpoint> listen;  // never empty if it can be dialled; [::] stands for every address
  std::vector<IpAddress> ips;    // at most one of each family
  std::vector<Prefix> subnets;
  bool masquerade = false;
  bool internet = false;                    // only on a node that has hosts, like the next two
  std::optional<std::string> internet_via;  // another node or a site, which has `internet`
  WhenDown when_down = WhenDown::kDirect;
  Bytes memory = 512_MiB;
  std::optional<Endpoint> http;
  WrittenAt written_at;
  std::string site;                     // empty, or unlike any node's name. All of its nodes spell it alike
  std::optional<IpAddress> virtual_ip;  // the same for all of a site's nodes
  std::optional<uint32_t> export_routes;
  WhenUnreachable when_unreachable = WhenUnreachable::kRefuse;

  bool answers_to(std::string_view node_or_site) const {
    return name == node_or_site || site == node_or_site;
  }
  bool has_hosts() const { return !ips.empty() || !subnets.empty(); }
  bool operator==(const Node&) const = default;
};

// One direction of a segment. What is unset is `auto`.
struct Sending {
  std::optional<std::string> congestion;  // the kernel's name, in lower case, or `fixed`
  std::optional<Bytes> buffer;
  std::optional<Rate> rate;  // unset: no cap
  Fec fec;
  bool operator==(const Sending&) const = default;
};

// Its password is never in the file.
struct HttpProxy {
  HostPort address;
  std::string user;  // may be empty
  bool operator==(const HttpProxy&) const = default;
};

struct Segment {
  std::array<std::string, 2> between;
  std::array<Sending, 2> sent_by;  // in the order of `between`, with the segment's own values filled in
  std::optional<unsigned> lanes;   // bulk lanes; unset: auto
  std::optional<TwoWayLink> lab;
  std::string name;                                     // empty, or unlike any node's or other segment's
  std::array<std::optional<HostPort>, 2> address;       // in place of that end's own
  std::array<std::optional<std::string>, 2> interface;  // by which that end sends
  bool standby = false;
  Transport transport = Transport::kTcp;
  bool metered = false;
  std::array<std::optional<HttpProxy>, 2> proxy;  // through which that end dials

  bool has_proxy() const { return proxy[0] || proxy[1]; }
  bool operator==(const Segment&) const = default;
};

// A port at one node that leads to another. A proxy is one whose clients name their own targets.
struct Forward {
  enum class Kind : uint8_t { kTcp, kUdp, kProxy };

  std::string name;
  std::string entry;
  Endpoint listen;
  std::string exit;           // a node or a site; never the entry, nor its site
  std::vector<HostPort> to;   // in order of preference; none for a proxy
  std::vector<Prefix> allow;  // empty: anyone
  std::optional<Chain> chain;
  std::optional<std::string> traffic_class;
  Paths paths = Paths::kBest;
  Kind kind = Kind::kTcp;
  bool sends_proxy_header = false;
  std::vector<Prefix> reaches;  // what a proxy's exit may dial, with the next
  bool reaches_internet = false;

  const char* noun() const { return kind == Kind::kProxy ? "proxy" : "forward"; }
  bool operator==(const Forward&) const = default;
};

struct Network {
  std::vector<Node> nodes;  // in the file's order
  std::vector<Segment> segments;
  std::vector<Chain> chains;
  std::vector<Rule> rules;
  std::vector<Forward> forwards;      // and after them, the proxies
  std::vector<TrafficClass> classes;  // `default` only if the file sets it
  EndToEnd end_to_end = EndToEnd::kPreferred;

  const Node* find_node(std::string_view name) const;  // in any letter case; null if there is none
  // Ends are numbered in the order of `between`.
  std::optional<HostPort> address_of(const Segment& segment, size_t end) const;
  size_t dialler_of(const Segment& segment) const;
  bool operator==(const Network&) const = default;
};

}  // namespace shortpipe::config
