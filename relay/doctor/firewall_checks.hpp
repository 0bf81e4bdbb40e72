#pragma once

#include "relay/doctor/finding.hpp"
#include "relay/edge/role.hpp"

namespace shortpipe::relay {

// Chains that would drop the node's traffic. It reads their rules as a person skims them, and runs none.
Findings check_firewall(const EdgeRole& role);

}  // namespace shortpipe::relay
