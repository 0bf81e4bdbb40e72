#pragma once

#include <cmath>

#include "base/units.hpp"

namespace shortpipe::tunnel {

// A sum whose terms fade with age. Fed at a steady rate, it settles at rate × memory.
class FadingSum {
 public:
  void fade(Time now, Duration memory) {
    if (now <= faded_at_) return;
    sum_ *= std::exp(-to_seconds(now - faded_at_) / to_seconds(memory));
    faded_at_ = now;
  }
  void add(uint64_t amount) { sum_ += static_cast<double>(amount); }
  void clear() { sum_ = 0; }
  uint64_t value() const { return static_cast<uint64_t>(sum_); }

 private:
  double sum_ = 0;
  Time faded_at_;
};

}  // namespace shortpipe::tunnel
