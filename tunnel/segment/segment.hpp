#pragma once

#include <string>
#include <vector>

#include "tunnel/segment/inflow.hpp"
#include "tunnel/segment/queue_watch.hpp"
#include "tunnel/segment/quic_carrier.hpp"
#include "tunnel/segment/rate_finder.hpp"
#include "tunnel/segment/segment_health.hpp"
#include "tunnel/segment/tcp_carrier.hpp"
#include "tunnel/snapshot.hpp"
#include "tunnel/tuning/transport_tuner.hpp"

namespace shortpipe::tunnel {

// This node's end of the tunnel to one neighbour. It joins the parts: the queue of frames, a carrier for each
// transport, the choice between those, the tuner, and the verdict on its health.
class Segment {
 public:
  // Where it lies in the network file.
  struct Place {
    bool is_dead_end = false;  // one of its nodes has no other segment, so no route can choose to avoid it
    bool is_at_hub = false;
  };

  Segment(Context& context, const Settings::Segment& settings);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  // Its ends and name stay, but for their letter case.
  void reconfigure(const Settings::Segment& settings, Place place);

  SegmentId id() const { return id_; }
  const std::string& peer() const {
    return settings_.between[settings_.between[0] == context_.settings.self ? 1 : 0];
  }
  NodeId peer_id() const { return peer_id_; }
  const Place& place() const { return place_; }
  bool up() const { return tcp_.up() || quic_.up(); }
  Time up_since() const { return transport_.up_since(); }
  bool peer_has(Capability capability) const { return (peer_hello_.capabilities & capability) != 0; }
  uint32_t breaks() const { return breaks_; }
  const Measurements& measured() const { return tuner_.measured(); }
  // Nothing but heartbeats and announcements has crossed it lately.
  bool is_quiet() const { return activity() != Activity::kInUse; }
  bool is_metered() const { return settings_.metered; }
  // It is metered, and has had no traffic for a while.
  bool is_resting() const { return activity() == Activity::kResting; }
  QueueWatch& queue_watch() { return queue_watch_; }

  // For other nodes, and for people.
  SegmentState state() const;
  SegmentSnapshot snapshot() const;
  // Whether its condition, transport or tuning has changed since the last call.
  bool take_change();

  LanePlan lane_plan() const;
  // Takes a lane into use, or says why not.
  std::optional<std::string> attach(Lane& lane, const Hello& hello);
  void detach(Lane& lane);
  // Whether it has lanes with a process that started after the one that said this.
  bool has_newer_than(const Hello& hello) const;
  // Pads the link until it shows its rate, unless that is known.
  void find_rate();
  void on_quic_dial_ended(bool was_in_use) { transport_.on_quic_ended(context_.now, was_in_use); }
  // Why a lane ended, or never came about. Returns whether that is news.
  bool note_trouble(Transport transport, const std::string& why);

  // With no lane, the frame is dropped; the edges send it again when they learn that the segment is back.
  void push(Frame frame);
  Scheduler& queue() { return queue_; }
  Inflow& inflow() { return inflow_; }
  std::optional<Time> deadline() const;
  // Hands frames to the lanes that have room, and names this node's flows whose queue got shorter.
  void transmit(std::vector<FlowId>& served);

  // Takes in a frame, and appends to `ready` those that are now for the rest of the node.
  bool receive(Frame frame, std::vector<Frame>& ready);
  bool receive_datagram(ByteView datagram, std::vector<Frame>& ready);
  void tick(std::vector<Frame>& ready);

 private:
  using Summary = std::tuple<Condition, Transport, bool, std::string, unsigned>;

  // On a mixed segment, TCP leads and QUIC has only the datagrams.
  Carrier& carrier_of(Transport transport) {
    return transport == Transport::kQuic ? *carriers_[1] : *carriers_[0];
  }
  Carrier& lead() { return carrier_of(transport_.in_use()); }
  // It spends nothing ahead of traffic. A hub's segments all connect at once, so their costs would add up.
  bool is_frugal() const { return place_.is_at_hub || is_metered(); }
  Activity activity() const;
  void note_use(const Frame& frame);
  Condition condition() const;
  TransportState transport_state() const;
  std::string trouble() const;
  std::string reasons() const;
  bool is_automatic() const { return settings_.pinned.transport == Transport::kAuto; }

  void abort(Carrier& carrier, LaneSlot& slot, const std::string& reason);
  void abort_lanes(const std::string& reason);
  void forget(Carrier& carrier, LaneSlot& slot);
  void choose_transport();
  void measure();
  void tune_transport(const Sample& sample);
  void inform_queue();
  void check_lanes();
  void apply_choices();

  Context& context_;
  Settings::Segment settings_;
  SegmentId id_;
  NodeId peer_id_;
  Place place_;
  uint32_t breaks_ = 0;
  Hello peer_hello_;
  Needs peer_needs_;
  uint64_t peer_needs_clock_ = 0;
  std::optional<Needs> needs_sent_;

  Scheduler queue_;
  bool backlogged_ = false;     // the lanes did not take all that they were last offered
  bool shaped_ = false;         // `rate` held some of it back
  bool padding_waits_ = false;  // for `rate`

  Tuner tuner_;
  TransportTuner transport_tuner_;
  RateFinder rate_finder_;
  QueueWatch queue_watch_;
  Inflow inflow_;
  std::optional<Duration> quickest_heartbeat_;  // on this express lane
  Time measured_at_;
  Rate overhead_;

  TcpCarrier tcp_{{context_, queue_, tuner_, settings_.pinned}};
  QuicCarrier quic_{{context_, queue_, tuner_, settings_.pinned}};
  const std::array<Carrier*, 2> carriers_{&tcp_, &quic_};
  TransportChoice transport_{settings_.pinned.transport, context_.now};
  SegmentHealth health_{tuner_};

  Time tcp_up_at_;
  std::string tcp_trouble_;
  std::string quic_trouble_;
  bool may_have_changed_ = true;
  Summary reported_;
};

}  // namespace shortpipe::tunnel
