#pragma once

#include <algorithm>

#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

// How long a route takes to fetch a megabyte. Delays add up, but each segment repairs its own losses, so a
// chain is as fast as its slowest one.
struct Cost {
  static constexpr Bytes kFetch{1'000'000};

  Duration delay{};
  Rate speed{1e15};

  // A segment serves requests and replies, so both of its directions count.
  static Cost of(const SegmentState& out, const SegmentState& back) {
    const auto seconds_a_bit = [](Rate rate) { return 1 / std::max(rate.bits_per_second, 1e3); };
    // Of the first ten packets, each that is lost costs another round trip. A relay costs a little too.
    return {scaled(std::max(out.min_rtt, back.min_rtt), 1 + 10 * std::max(out.loss, back.loss)) + 1ms,
            Rate{2 / (seconds_a_bit(out.speed) + seconds_a_bit(back.speed))}};
  }

  Cost operator+(const Cost& next) const { return {delay + next.delay, std::min(speed, next.speed)}; }
  Duration total() const { return delay + scaled(1s, 8.0 * kFetch.count / speed.bits_per_second); }
  // By enough to be worth sending every flow's window again.
  bool clearly_beats(const Cost& other) const { return total() * 5 / 4 + 5ms < other.total(); }
};

}  // namespace shortpipe::tunnel
