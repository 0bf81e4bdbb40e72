#pragma once

#include <chrono>
#include <optional>
#include <random>

#include "config/network.hpp"

namespace shortpipe::lab {

// Finer than Time: a packet lasts 12 µs at 1 Gbit/s, and an acknowledgement 0.4 µs.
using Instant = std::chrono::steady_clock::time_point;

// One direction of a link: a tail-drop queue, then a wire that takes time and loses packets.
// A packet that the wire loses has used its share of the rate.
class LinkModel {
 public:
  LinkModel(const config::LabLink& link, uint64_t seed);

  // When a packet that is offered now arrives, if it does. Arrivals are in the order of sending.
  std::optional<Instant> send(Instant now, Bytes size);

 private:
  bool loses_next();

  Instant::duration delay_;
  Instant::duration queue_;
  double nanoseconds_per_byte_;
  double loss_after_delivery_;
  double loss_after_loss_;
  std::mt19937_64 random_;

  Instant busy_until_{};
  double unspent_nanoseconds_ = 0;  // under one; carried over, so that rounding does not skew the rate
  bool lost_last_ = false;
};

Duration queue_of(const config::LabLink& link);

// The most that TCP can deliver over the link.
std::optional<Rate> goodput_limit(const config::LabLink& link);

}  // namespace shortpipe::lab
