#pragma once

#include <cmath>
#include <optional>

#include "base/units.hpp"

namespace shortpipe::tunnel {

// The mean rate of one connection that halves its window at each loss: MSS / RTT × √(3 / 2p).
// Without loss, or without a round trip, there is no such bound.
inline std::optional<Rate> mathis_bound(Duration rtt, double loss) {
  constexpr Bytes kMss{1448};
  if (rtt <= 0s || loss <= 0) return std::nullopt;
  return kMss / rtt * std::sqrt(1.5 / loss);
}

}  // namespace shortpipe::tunnel
