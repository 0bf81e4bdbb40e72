#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"

namespace shortpipe {

// A rate, or a share of a segment's rate.
struct Portion {
  Rate rate;
  double share = 0;

  bool is_share() const { return share > 0; }
  Rate of(Rate whole) const { return rate + whole * share; }
  bool operator==(const Portion&) const = default;
};

struct TrafficClass {
  static constexpr const char* kDefault = "default";
  static constexpr unsigned kLastPriority = 7;

  std::string name = kDefault;
  unsigned priority = 4;  // 0 is served first
  Portion min;
  std::optional<Portion> max;
  bool operator==(const TrafficClass&) const = default;
};

}  // namespace shortpipe
