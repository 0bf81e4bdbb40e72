#pragma once

#include <optional>

#include "tunnel/schedule/pace.hpp"

namespace shortpipe::tunnel {

// What lies under a segment's frames, as of the last tick.
struct Wire {
  uint32_t packet_payload = 1448;
  uint32_t packet_header = 52;  // TCP and IP
  Rate overhead;                // that no frame is charged for: TCP's acknowledgements and repairs

  // In IP bytes. Frames that happen to share a record or a packet take a little less.
  Bytes size_of(size_t frame_size) const {
    constexpr size_t kRecordPayload = 16 * 1024;
    constexpr size_t kRecordOverhead = 22;
    const size_t sealed = frame_size + kRecordOverhead * (1 + frame_size / kRecordPayload);
    return {sealed + packet_header * ((sealed + packet_payload - 1) / packet_payload)};
  }
};

// Holds one direction of a segment to its `rate`, if it has one.
class Shaper {
 public:
  std::optional<Rate> rate;
  Wire wire;

  // Acknowledgements for a much faster way back could take it all, and the segment must stay alive.
  Rate rate_for_frames() const {
    return std::max(Rate{rate->bits_per_second - wire.overhead.bits_per_second}, *rate * 0.125);
  }
  Time open_at() const { return rate ? pace_.paid_at() : Time(); }
  void charge(Time now, Bytes size) {
    if (rate) pace_.spend(now, size, rate_for_frames(), kCredit);
  }

 private:
  // A timer that fires this late costs no rate. What is made up for goes in one burst, so more would queue.
  static constexpr Duration kCredit = 3ms;

  Pace pace_;
};

}  // namespace shortpipe::tunnel
