#pragma once

#include "tunnel/ip/rules.hpp"
#include "tunnel/mesh/router.hpp"

namespace shortpipe::tunnel {

struct Treatment {
  Mode mode = Mode::kSplit;
  Opening opening = Opening::kConfirmed;
  const Chain* chain = nullptr;
  ClassId traffic_class{};
  Paths paths = Paths::kBest;
};

// How to carry the conversation that `first` starts. Each setting comes from the first matching rule that has
// it.
Treatment apply_rules(const Rules& rules, const Opener& first, const Router& router, NodeId exit);

}  // namespace shortpipe::tunnel
