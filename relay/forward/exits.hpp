#pragma once

#include "config/network.hpp"
#include "relay/forward/dead_targets.hpp"
#include "relay/leg/source_ports.hpp"
#include "tunnel/counters.hpp"
#include "tunnel/flow/leg.hpp"

namespace shortpipe::relay {

// Dials for the TCP forwards and proxies that leave at this node, by this node's own file.
class Exits {
 public:
  Exits(Loop& loop, tunnel::Counters& counters) : loop_(loop), counters_(counters) {}

  // `network` holds every node's addresses, which are not the Internet.
  void set(std::vector<config::Forward> forwards, std::vector<Prefix> network);
  // Null if no such forward enters at `origin`.
  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin);

 private:
  class Leg;

  bool may_dial(const config::Forward& proxy, const IpAddress& address) const;

  Loop& loop_;
  tunnel::Counters& counters_;
  std::map<std::string, std::shared_ptr<const config::Forward>> forwards_;  // by name in lower case
  std::vector<Prefix> network_;
  SourcePorts ports_;
  DeadTargets dead_{counters_.targets_skipped};
};

}  // namespace shortpipe::relay
