#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace shortpipe::tunnel {

// A token bucket, kept as the time by which all that was sent has been paid for. It may run into debt, so a
// frame of any size can go as soon as the one before is paid.
class Pace {
 public:
  Time paid_at() const { return std::chrono::ceil<Duration>(paid_at_); }
  bool allows(Time time) const { return paid_at_ <= time; }

  // `credit` is how much unused time can be made up for.
  void spend(Time now, Bytes size, Rate rate, Duration credit) {
    const std::chrono::duration<double> price(8 * static_cast<double>(size.count) / rate.bits_per_second);
    paid_at_ = std::max<Precise>(paid_at_, now - credit) + price;
  }

 private:
  // A small frame on a fast link takes less than a microsecond.
  using Precise = std::chrono::time_point<Time::clock, std::chrono::duration<double, std::micro>>;

  Precise paid_at_;
};

}  // namespace shortpipe::tunnel
