#pragma once

#include "relay/doctor/finding.hpp"
#include "relay/edge/role.hpp"

namespace shortpipe::relay {

// Sysctls under which a daemon starts, but its hosts' traffic does not pass.
Findings check_sysctls(const EdgeRole& role);

}  // namespace shortpipe::relay
