#pragma once

#include <optional>
#include <string>

#include "base/address.hpp"

namespace shortpipe::os {

// The FORWARD chain of legacy iptables' filter table, which nftables cannot see.
struct LegacyForwardChain {
  bool drops_by_default = false;
  // Whether some rule of the table accepts packets by the device that was asked about.
  bool accepts_from_device = false;
  bool accepts_to_device = false;
};

// Empty if there is no such table, or it cannot be read. It never makes the kernel create one.
std::optional<LegacyForwardChain> read_legacy_forward_chain(Family family, const std::string& device);

}  // namespace shortpipe::os
