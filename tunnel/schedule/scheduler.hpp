#pragma once

#include <deque>
#include <memory>

#include "tunnel/limits.hpp"
#include "tunnel/schedule/ack_queue.hpp"
#include "tunnel/schedule/class_queue.hpp"
#include "tunnel/schedule/shaper.hpp"

namespace shortpipe::tunnel {

// Holds all the frames that wait for one segment, and decides which goes next, and when.
//
//   express:  control frames, and light traffic within its allowance, in their order
//             ACKs, merged, and held to half of a known rate while bulk waits
//   bulk:     classes that are owed their `min`, then the others by priority; each is a FairQueue
//
// Both count against the segment's rate and each class's `max`.
class Scheduler {
 public:
  // What the segment has measured.
  struct Conditions {
    Wire wire;
    Rate capacity;         // on the wire
    bool is_full = false;  // so `capacity` is its limit, and not just a lower bound
    Codel::Parameters codel;
    Transport transport = Transport::kTcp;
  };

  explicit Scheduler(Context& context, std::optional<Rate> rate = std::nullopt);
  Scheduler(const Scheduler&) = delete;
  // Also takes the classes from the node's settings. What waits in a class that is gone joins `default`.
  void reconfigure(std::optional<Rate> rate);
  void set_conditions(const Conditions& conditions);
  void tick();

  void push(Frame frame);
  // For a frame that has already had its turn.
  void push_express(Frame frame);
  // It waits as the bulk of one host.
  void push_padding(Frame frame) { classes_.front()->frames.push(std::move(frame)); }
  std::optional<Frame> pop_express(FrameKinds kinds = {});
  std::optional<Frame> pop_bulk(FrameKinds kinds = {});
  // For a frame that does not wait here. Returns false if the rate has no room for it now.
  bool admit(const Frame& frame);

  const Wire& wire() const { return shaper_.wire; }
  bool has_bulk() const;
  bool empty() const { return express_bytes_ == 0 && acks_.size() == 0 && !has_bulk(); }
  bool express_is_crowded() const { return express_bytes_ > kMaxExpressBacklog; }
  bool express_is_backed_up() const { return express_bytes_ > kLightTraffic; }
  bool has_too_much_control() const { return express_.size() + acks_.size() > kMaxControlFrames; }
  // What announcements may take.
  Rate flooding_rate() const;
  // Whether bulk frames wait only for the lanes, or for the segment's rate.
  bool waits_for_lanes(FrameKinds kinds = {}) const;
  bool waits_for_rate() const { return has_bulk() && shaper_.open_at() > context_.now; }
  // When a rate next lets a waiting frame go, if that is still to come.
  std::optional<Time> deadline() const;

  size_t backlog(const Account& account, const FlowId& flow) const;
  // The most that should go in one frame, if a rate makes a larger one hold up the frames behind it.
  std::optional<size_t> frame_limit(const Account& account) const;
  bool has_ceiling(const Account& account) const { return class_of(account).max.has_value(); }
  bool is_at_ceiling(const Account& account) const { return class_of(account).is_at_ceiling(); }
  // For a frame that leaves by another segment of its bond, so that shares and ceilings hold for the sum.
  void charge_for_bond(const Account& account, size_t body_size);
  // As in FairQueue.
  void cancel(const Account& account, const FlowId& flow, uint64_t offset, const Route* only_on = nullptr);
  void clear();

  SharingReport report() const;

 private:
  static constexpr size_t kHostBuckets = 256;

  bool knows_whole() const { return shaper_.rate || conditions_.is_full; }
  Time acks_open_at() const;
  Frame pop_ack();
  ClassQueue& class_of(const Account& account) const;
  ClassQueue* next_class(FrameKinds kinds) const;
  bool waits_apart(const Frame& frame) const;
  FairQueue& queue_for(ClassQueue& own, const Frame& frame) const;
  void apportion();
  bool may_overtake(ClassQueue& own, const Frame& frame);
  void push_in_pieces(ClassQueue& own, Frame packet);
  void charge(ClassQueue& own, const Frame& frame, Duration waited);

  Context& context_;
  Shaper shaper_;
  Conditions conditions_;
  Time ticked_at_;
  FairQueue::Parameters parameters_;
  std::vector<std::unique_ptr<ClassQueue>> classes_;  // `default` first
  std::array<uint64_t, TrafficClass::kLastPriority + 1> turns_{};

  std::deque<Frame> express_;
  std::deque<Frame> express_packets_;  // those that wait apart
  size_t express_bytes_ = 0;           // of both
  AckQueue acks_;
  Pace ack_pace_;
  Rate whole_;  // what shares are of
  Rate light_rate_;
  Pace light_;
  std::array<Pace, kHostBuckets> light_by_host_;

  Talkers talkers_;
};

}  // namespace shortpipe::tunnel
