#pragma once

#include "tunnel/schedule/fair_queue.hpp"
#include "tunnel/schedule/pace.hpp"
#include "tunnel/sharing_report.hpp"

namespace shortpipe::tunnel {

// Which frames a taker has room for. On a mixed segment, what goes in datagrams waits apart, as it leaves
// by the other transport.
struct FrameKinds {
  bool frames = true;
  bool packets = true;
};

// One class at one segment: its frames, and how it stands against its guarantee and its ceiling.
class ClassQueue {
 public:
  ClassQueue(Context& context, const FairQueue::Parameters& parameters)
      : frames(context, parameters), packets(context, parameters) {}

  size_t bytes(FrameKinds kinds = {}) const {
    return (kinds.frames ? frames.bytes() : 0) + (kinds.packets ? packets.bytes() : 0);
  }

  // When both queues could go, each gets a share by its number of hosts.
  std::optional<FairQueue::Waiting> pop(FrameKinds kinds) {
    if (!kinds.packets || packets.bytes() == 0) return frames.pop();
    if (!kinds.frames || frames.bytes() == 0) return packets.pop();
    const bool packets_turn = packets_lead_ <= 0;
    FairQueue& queue = packets_turn ? packets : frames;
    const auto hosts = static_cast<double>(queue.hosts());
    std::optional<FairQueue::Waiting> next = queue.pop();
    if (next) packets_lead_ += (packets_turn ? 1 : -1) * static_cast<double>(next->frame.wire_size()) / hosts;
    return next;
  }

  bool is_owed(Time now) const { return min > Rate() && guaranteed_.allows(now); }
  bool is_at_ceiling() const { return max && sending_ > *max * 0.85; }
  // When its ceiling next lets it send.
  Time open_at() const { return max ? ceiling_.paid_at() : Time(); }

  void charge_ceiling(Time now, Bytes size) {
    if (max) ceiling_.spend(now, size, *max, credit);
  }
  void charge(Time now, Bytes size, Duration waited) {
    if (is_owed(now)) guaranteed_.spend(now, size, min, credit);
    charge_ceiling(now, size);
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
      delay_ = bytes() > 0 ? delay_ + interval : scaled(delay_, 1 - kWeight);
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
            Bytes{bytes()},
            delay_,
            frames.dropped_packets() + packets.dropped_packets(),
            frames.marked_packets() + packets.marked_packets()};
  }

  TrafficClass settings;
  ClassId id{};
  Rate min;  // what `settings` come to on this segment, now
  std::optional<Rate> max;
  Duration credit{};  // covers a wait behind other classes' frames
  Pace light;         // its light traffic, while its ceiling holds others back
  uint64_t turn = 0;  // among the classes of its priority, the lowest borrows next
  FairQueue frames;
  FairQueue packets;  // those that wait apart

 private:
  double packets_lead_ = 0;  // in bytes for each host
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
