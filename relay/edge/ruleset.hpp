#pragma once

#include <map>

#include "relay/edge/role.hpp"

// An edge's nftables rules. Only numbers and addresses are put into their text, never a name from the file.
namespace shortpipe::relay {

// An edge's two listeners of one family, on loopback.
struct ListenerPorts {
  uint16_t transparent = 0;
  uint16_t plain = 0;  // accepts nothing; see the rule that names it
};
using PortsByFamily = std::map<Family, ListenerPorts>;

// The commands that put the rules for `role` in the place of any earlier ones.
std::string ruleset_for(const EdgeRole& role, const PortsByFamily& ports);
// The commands that remove the one table which outlasts the daemon, if it is there.
std::string removal_of_block_table();

}  // namespace shortpipe::relay
