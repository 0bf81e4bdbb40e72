#pragma once

#include <utility>

#include "base/units.hpp"

namespace shortpipe::tunnel {

// The two rates of a flow or a conversation, over the last second or so.
class RateMeter {
 public:
  explicit RateMeter(Time now) : read_at_(now) {}

  // Takes its totals. Returns the time that the new rates are of, or zero if it is too early for new ones.
  Duration update(Time now, Bytes sent, Bytes received) {
    const Duration span = now - read_at_;
    if (span < 900ms) return {};
    read_at_ = now;
    sending_ = Bytes{sent.count - std::exchange(sent_, sent).count} / span;
    receiving_ = Bytes{received.count - std::exchange(received_, received).count} / span;
    return span;
  }
  void start_from(Bytes sent, Bytes received) {
    sent_ = sent;
    received_ = received;
  }

  Rate sending() const { return sending_; }
  Rate receiving() const { return receiving_; }

 private:
  Time read_at_;
  Bytes sent_;
  Bytes received_;
  Rate sending_;
  Rate receiving_;
};

}  // namespace shortpipe::tunnel
