#pragma once

#include "tunnel/tuning/tuner.hpp"
#include "tunnel/wire/frame.hpp"

namespace shortpipe::tunnel {

// BBR remembers the rate that a lane has reached, however long it then idles. So a new lane is taken through
// its slow start on padding, once, and the first flow does not have to do that.
class WarmUp {
 public:
  bool start(Time now, const Tuner& tuner) {
    if (!keeps_warm(tuner.measured(), tuner.choices().congestion) || now < not_before_) return false;
    left_ = kMostPadding;
    until_ = now + kRoundTrips * tuner.measured().min_rtt;
    not_before_ = now + 1min;
    return true;
  }

  // A queue means that the lane has reached the link's rate.
  bool wanted(Time now, const Tuner& tuner) {
    if (now > until_ || tuner.measured().queueing_for > 0s) left_ = 0;
    return left_ > 0;
  }

  static Frame padding(MemoryBudget& memory) {
    static constexpr std::array<uint8_t, 4096> kZeros{};
    return {.type = FrameType::kPadding, .flags = kOptional, .body = Slice(kZeros, memory)};
  }

  bool spend(const Frame& padding) { return (left_ -= static_cast<int64_t>(padding.wire_size())) > 0; }

 private:
  static constexpr int64_t kMostPadding = 8 << 20;
  static constexpr int kRoundTrips = 16;

  int64_t left_ = 0;
  Time until_;
  Time not_before_;
};

}  // namespace shortpipe::tunnel
