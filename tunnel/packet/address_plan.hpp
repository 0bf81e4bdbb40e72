#pragma once

#include <map>
#include <optional>

#include "tunnel/settings.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// Knows which node an address is behind, and so who may send what to whom.
class AddressPlan {
 public:
  explicit AddressPlan(const Settings& settings);

  std::optional<NodeId> owner_of(const IpAddress& address) const;
  // Whether this node lets out traffic that entered the network at `origin`.
  bool admits(NodeId origin, const IpAddress& source, const IpAddress& destination) const;

 private:
  NodeId self_;
  std::map<IpAddress, std::pair<Prefix, NodeId>> owners_;  // by first address; no two overlap
};

}  // namespace shortpipe::tunnel
