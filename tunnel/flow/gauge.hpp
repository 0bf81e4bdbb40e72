#pragma once

#include "tunnel/flow/channel.hpp"
#include "tunnel/flow/leg.hpp"
#include "tunnel/rate_meter.hpp"

namespace shortpipe::tunnel {

class Sender;

// Finds out what holds a flow back, from what this edge spends its time waiting for. Neither edge sees it
// all, so each tells the other its part.
class Gauge {
 public:
  explicit Gauge(Time now) : rates_(now), noted_at_(now) {}

  // These hold until the next call. `is_starved`: the leg has nothing to read. `is_blocked`: it takes no
  // more.
  void note(Time now, bool is_starved, bool is_blocked);
  // About once a second. Returns whether the other edge must hear of it.
  bool judge(const Channel& channel, Leg& leg, const Sender& sender, Bytes received);
  void start_from(Bytes sent, Bytes received) { rates_.start_from(sent, received); }
  void hear(const Limits& limits) { theirs_ = limits; }

  const Limits& own() const { return own_; }
  void report(const Channel& channel, FlowSnapshot& flow) const;

 private:
  RateMeter rates_;
  Time noted_at_;
  Duration starved_for_{};
  Duration blocked_for_{};
  Duration window_closed_for_{};  // the leg's count, at the last look
  Time lost_at_;
  uint32_t arrived_out_of_order_ = 0;
  bool is_starved_ = true;
  bool is_blocked_ = false;
  Limits own_;
  Limits theirs_;
};

}  // namespace shortpipe::tunnel
