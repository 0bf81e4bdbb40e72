#pragma once

#include "tunnel/schedule/fair_queue.hpp"
#include "tunnel/schedule/pace.hpp"
#include "tunnel/schedule/reports.hpp"

namespace shortpipe::tunnel {

// One class at one segment: its frames, and how it stands against its guarantee and its ceiling.
class ClassQueue {
 public:
  ClassQueue(Context& context, const FairQueue::Parameters& parameters) : frames(context, parameters) {}

  bool is_owed(Time now) const { return min > Rate() && guaranteed_.allows(now); }
  // When its ceiling next lets it send.
  Time open_at() const { return max ? ceiling_.paid_at() : Time(); }

  void charge(Time now, Bytes size, Duration waited) {
    if (is_owed(now)) guaranteed_.spend(now, size, min, credit);
    if (max) ceiling_.spend(now, size, *max, credit);
    sent_ = sent_ + size;
    tick_bytes_ = tick_bytes_ + size;
    tick_waits_ += waited;
    ++tick_frames_;
  }

  void tick(Duration interval) {
    constexpr double kWeight = 0.2;
    sending_ = sending_ * (1 - kWeight) + std::exchange(tick_bytes_, {}) / interval * kWeight;
    if (tick_frames_ > 0) {
      delay_ = scaled(delay_, 1 - kWeight) + scaled(tick_waits_ / tick_frames_, kWeight);
    } else {
      // A class that gets no turn has no wait that has ended.
      delay_ = frames.bytes() > 0 ? delay_ + interval : scaled(delay_, 1 - kWeight);
    }
    tick_waits_ = {};
    tick_frames_ = 0;
  }

  ClassReport report() const {
    return {settings.name,
            settings.priority,
            min,
            max,
            sending_,
            sent_,
            Bytes{frames.bytes()},
            delay_,
            frames.dropped_packets(),
            frames.marked_packets()};
  }

  TrafficClass settings;
  ClassId id{};
  Rate min;  // what `settings` come to on this segment, now
  std::optional<Rate> max;
  Duration credit{};  // covers a wait behind other classes' frames
  Pace light;         // its light traffic, while its ceiling holds others back
  uint64_t turn = 0;  // among the classes of its priority, the lowest borrows next
  FairQueue frames;

 private:
  Pace guaranteed_;
  Pace ceiling_;

  Bytes sent_;
  Rate sending_;
  Duration delay_{};
  Bytes tick_bytes_;
  Duration tick_waits_{};
  int64_t tick_frames_ = 0;
};

}  // namespace shortpipe::tunnel
