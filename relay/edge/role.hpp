#pragma once

#include <map>
#include <set>

#include "config/network.hpp"

namespace shortpipe::relay {

// What the network file asks of one edge's host.
struct EdgeRole {
  EdgeRole() = default;
  EdgeRole(const config::Network& network, const config::Node& self);

  // Whether packets of the family pass through the host, and do not just start or end there.
  bool forwards(Family family) const;
  bool operator==(const EdgeRole&) const = default;

  std::vector<IpAddress> ips;
  std::vector<Prefix> subnets;
  std::vector<Prefix> own;     // both of those
  std::vector<Prefix> remote;  // the same, of all other nodes, less what a longer prefix makes this one's
  std::map<Prefix, std::vector<std::string>> routed;  // those as the file has them, with their nodes
  std::vector<Prefix> nested;                         // those of `own` that lie in one of them
  std::set<Prefix> bypassed;    // those of `routed` that are left to the host's other routes for now
  std::vector<Prefix> served;   // those of `remote` whose Internet exit this is
  std::vector<Endpoint> peers;  // where other nodes are dialled, as far as the file gives numbers
  std::set<uint16_t> lane_ports;
  bool has_quic = false;
  bool needs_quic = false;  // under `auto`, it can do without
  bool masquerades = false;
  bool blocks_when_down = false;
  bool uses_exit = false;
  bool is_exit = false;
  bool bypasses_unreachable = false;
  bool shares_hosts = false;  // they may send by another edge of its site
  std::optional<uint32_t> export_table;
  std::optional<IpAddress> virtual_ip;
};

std::vector<Prefix> prefixes_of(const config::Node& node);
std::vector<Prefix> of_family(std::span<const Prefix> prefixes, Family family);

}  // namespace shortpipe::relay
