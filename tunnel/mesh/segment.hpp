#pragma once

#include <string>
#include <vector>

#include "tunnel/limits.hpp"
#include "tunnel/mesh/heartbeat.hpp"
#include "tunnel/mesh/lane.hpp"
#include "tunnel/mesh/lane_progress.hpp"
#include "tunnel/mesh/packet_order.hpp"
#include "tunnel/mesh/reputation.hpp"
#include "tunnel/mesh/warm_up.hpp"
#include "tunnel/schedule/scheduler.hpp"
#include "tunnel/tuning/tuner.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

// This node's end of the tunnel to one neighbour: its lanes, and the frames that wait for them.
class Segment {
 public:
  Segment(Context& context, const Settings::Segment& settings);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  // Its ends and name stay, but for their letter case.
  void reconfigure(const Settings::Segment& settings);

  SegmentId id() const { return id_; }
  const std::string& peer() const {
    return settings_.between[settings_.between[0] == context_.settings.self ? 1 : 0];
  }
  const std::string& name() const { return settings_.name; }
  bool up() const;
  std::string_view condition() const;  // down, silent, degraded or up
  bool has_lane(size_t lane) const { return slots_[lane].lane != nullptr; }
  uint32_t breaks() const { return breaks_; }
  SegmentState state() const;
  const Tuner& tuner() const { return tuner_; }
  // Each direction's sender uses as many as it chose, so the dialler keeps the greater number open.
  unsigned bulk_lanes_wanted() const;
  // For the lanes to be dialled, once either end has seen large packets vanish. Otherwise 0.
  uint16_t max_segment_size() const;

  Frame hello(uint8_t lane) const;
  // Takes a lane into use, or says why not.
  std::optional<std::string> attach(Lane& lane, const Hello& hello);
  void detach(Lane& lane);
  void abort_lanes(const std::string& reason);

  // With no lane, the frame is dropped; the edges send it again when they learn that the segment is back.
  void push(Frame frame);
  Scheduler& queue() { return queue_; }
  SharingReport sharing() const { return queue_.report(); }
  std::optional<Time> deadline() const;
  // Hands frames to the lanes that have room, and names this node's flows whose queue got shorter.
  void transmit(std::vector<FlowId>& served);

  // Takes in a frame, and appends to `ready` those that are now for the rest of the node.
  bool receive(Frame frame, std::vector<Frame>& ready);
  void tick(std::vector<Frame>& ready);

 private:
  struct Slot {
    Lane* lane = nullptr;
    LaneCounters counters;
    LaneProgress progress;
    Time used_at;
    Time restarted_at;  // its congestion control
    bool warmed = false;
  };
  // Ranks among the bulk lanes. These two trade places, and the others keep their order.
  static constexpr size_t kLead = 0;
  static constexpr size_t kSpare = 1;

  void abort(Slot& slot, const std::string& reason);
  void forget(Slot& slot);
  Slot& bulk_slot(size_t rank);
  void consider_spare();
  void resume(Slot& slot);
  void restart(Slot& slot) const;
  void fill(Lane& lane, bool express, bool bulk, std::vector<FlowId>& served);
  void warm_up(size_t rank);
  void warm_spare();
  void measure();
  void inform_queue(const Sample& sample);
  void check_health();
  void shrink_packets_if_they_stall(const Slot& slot);
  void apply_choices();

  Context& context_;
  Settings::Segment settings_;
  SegmentId id_;
  std::array<Slot, 1 + kMaxBulkLanes> slots_;
  bool swapped_ = false;  // the second bulk lane leads
  uint32_t breaks_ = 0;
  Hello peer_hello_;
  Needs peer_needs_;
  std::optional<Needs> needs_sent_;

  Scheduler queue_;
  bool backlogged_ = false;  // the lanes did not take all that they were last offered
  bool shaped_ = false;      // `rate` held some of it back
  PacketOrder packet_order_;

  Tuner tuner_;
  std::array<WarmUp, 2> warm_ups_;
  bool padding_waits_ = false;  // for `rate`
  Time measured_at_;

  Heartbeat heartbeat_;
  Reputation reputation_;
  bool silent_ = false;
  Time used_at_;  // by a frame with a route
  uint16_t max_segment_size_ = 0;
  Time shrunk_at_;
};

}  // namespace shortpipe::tunnel
