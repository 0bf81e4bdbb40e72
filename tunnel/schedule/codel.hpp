#pragma once

#include <cmath>
#include <optional>

#include "base/units.hpp"

namespace shortpipe::tunnel {

// CoDel (RFC 8289): once every packet has waited too long for a whole interval, drop ever more often.
class Codel {
 public:
  struct Parameters {
    Duration target = 5ms;
    Duration interval = 100ms;
  };

  bool should_drop(Time now, Duration waited, const Parameters& parameters) {
    if (waited < parameters.target) {
      if (next_drop_) drops_ /= 2;
      next_drop_.reset();
      return false;
    }
    if (!next_drop_) next_drop_ = now + parameters.interval;
    if (now < *next_drop_) return false;
    *next_drop_ += scaled(parameters.interval, 1 / std::sqrt(++drops_));
    return true;
  }

 private:
  std::optional<Time> next_drop_;
  unsigned drops_ = 0;
};

}  // namespace shortpipe::tunnel
