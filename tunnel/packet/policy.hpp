#pragma once

#include "tunnel/mesh/router.hpp"
#include "tunnel/packet/ip_packet.hpp"

namespace shortpipe::tunnel {

struct Treatment {
  Mode mode = Mode::kSplit;
  Opening opening = Opening::kConfirmed;
  const Chain* chain = nullptr;
  ClassId traffic_class{};
};

// How to carry the conversation that `first` starts. Each setting comes from the first matching rule that has
// it.
Treatment apply_rules(const std::vector<Rule>& rules, const IpPacket& first, const Router& router,
                      NodeId exit);

}  // namespace shortpipe::tunnel
