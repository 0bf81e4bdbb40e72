#pragma once

#include "tunnel/settings.hpp"
#include "tunnel/tuning/meter.hpp"

namespace shortpipe::tunnel {

struct LaneChoice {
  enum class Ground { kOneIsEnough, kPinned, kLoss, kWindow, kTrial, kConnectionCap, kFixedRate };

  unsigned count = 1;
  std::string reason;  // empty for one lane
  Ground ground = Ground::kOneIsEnough;
  Time since;
  Rate rate_before;     // the last change
  Duration hold_off{};  // before the next trial; it doubles with each that fails
};

// Lanes are added for a limit that binds each connection alone, and never for a larger share of a queue.
LaneChoice choose_lanes(const Measurements& measured, LaneChoice current, Time now, const Pinned& pinned);
// At a fixed rate, more lanes take no more of the link. They only fill each other's time-outs.
LaneChoice choose_lanes_for_fixed_rate(const Measurements& measured, LaneChoice current, Time now,
                                       const Pinned& pinned);

}  // namespace shortpipe::tunnel
