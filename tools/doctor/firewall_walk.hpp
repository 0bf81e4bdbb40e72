#pragma once

#include "os/firewall.hpp"

// Runs a firewall's rules on a kind of packet, of which not everything is known.
namespace shortpipe::tools {

// The first packets of some connections. What is empty or zero may be anything.
struct Traffic {
  os::FirewallHook hook = os::FirewallHook::kForward;
  Family family = Family::kIpv4;
  std::string in_device;
  std::string out_device;
  uint8_t protocol = 0;
  uint16_t port = 0;
  std::vector<Prefix> sources;
  std::vector<Prefix> destinations;
  bool is_leg = false;      // the legs' own side, which is untracked
  bool is_invalid = false;  // to conntrack
};

// Where a packet is dropped.
struct Drop {
  std::string chain;
  uint64_t rule = 0;  // zero for the chain's policy
  bool names_port = false;
};

struct Fate {
  std::optional<Drop> drop;  // of the packets that no exception is made for
  // Present if a rule may accept some of the packets, with the fields by which such rules choose them.
  std::optional<std::set<os::PacketField>> exceptions;

  bool excepts_by(os::PacketField field) const { return exceptions && exceptions->contains(field); }
};

// A rule that drops only some of the packets is passed over.
Fate walk(const os::FirewallTable& table, const os::FirewallTable::BaseChain& chain, const Traffic& traffic);

}  // namespace shortpipe::tools
