#pragma once

#include <functional>
#include <memory>
#include <set>

#include "tunnel/flow/host.hpp"
#include "tunnel/mesh/route_state.hpp"
#include "tunnel/segment/lane.hpp"
#include "tunnel/segment/lane_plan.hpp"
#include "tunnel/settings.hpp"
#include "tunnel/snapshot.hpp"

namespace shortpipe::tunnel {

struct Configuration;
struct Record;

// The whole protocol of one node, with no socket or clock of its own. It takes events and commands, and gives
// snapshots; none of its parts can be reached from outside. Its driver calls `advance` after each batch of
// events, and again at `deadline`.
class Node {
 public:
  Node(Configuration configuration, Host& host, Time now);
  ~Node();

  void set_time(Time now);
  void advance();
  Time deadline() const;

  // Called from within `advance`, and the first also from `receive`.
  std::function<void(const FlowSnapshot&)> on_flow_ended;
  // In its condition, its transport, its congestion control or its number of lanes.
  std::function<void(const SegmentSnapshot&)> on_segment_changed;
  std::function<void(const RouteMove&)> on_route_moved;
  std::function<void(const Notice&)> on_notice;
  // Nothing, while the settings lack `follows_reach`.
  std::function<void(const std::optional<std::set<NodeId>>& reached)> on_reach_changed;

  // Lanes. The segment must be one of this node's.
  LanePlan lane_plan(SegmentId segment) const;
  Frame hello(SegmentId segment, uint8_t lane, const Hello* answered = nullptr);
  // Takes a lane into use, or says why not.
  std::optional<std::string> attach(SegmentId segment, Lane& lane, const Hello& hello);
  void detach(SegmentId segment, Lane& lane);
  // False if it breaks the protocol; the caller then closes the lane.
  bool receive(SegmentId from, Frame frame);
  bool receive_datagram(SegmentId from, ByteView datagram);
  void on_quic_dial_ended(SegmentId segment, bool was_in_use);
  // Why a lane ended, or never came about. Returns whether that is news.
  bool note_trouble(SegmentId segment, Transport transport, const std::string& why);

  // End hosts.
  void receive_from_host(ByteView packet);
  // The node's own addresses, from which it reports what a router would, such as a missing path.
  void report_errors_from(std::vector<IpAddress> ips);
  // Starts a flow for a client, on the `paths` of its request, or refuses the leg. `exit` may be a site.
  void open(std::unique_ptr<Leg> client, NodeId exit, Open request, Opening opening,
            const Chain* preferred = nullptr, ClassId traffic_class = {});
  // The same, on exactly this route for all of its life.
  void open_along(std::unique_ptr<Leg> client, const Route& route, Open request);

  // A UDP forward's, from its client and from its target. The exit may be a site.
  void send_datagram(const DatagramKey& key, ByteView payload, NodeId exit, const Chain* preferred,
                     ClassId traffic_class, Paths paths);
  void answer_datagram(const DatagramKey& key, ByteView payload);
  // What would become of a conversation that enters at `entry`, which may be this node.
  Ruling rule_on(uint8_t protocol, const Endpoint& source, const Endpoint& destination, NodeId entry);

  // Of the same process. The lanes of segments that are gone must have been detached.
  void reconfigure(Configuration configuration);
  // It takes no new flows from now on, and other edges route around it.
  void leave();
  void abort_flows();
  void set_holds_virtual_ip(bool holds);

  // For a process that is to take over. This one may go on if that fails before it has done anything.
  void describe(ParcelWriter& parcel);
  // What such a process keeps of the settings.
  static void inherit(Settings& settings, std::span<const Record> parcel);
  // Before anything else. Both throw std::runtime_error for a bad parcel.
  void resume(std::span<const Record> parcel);

  NodeSnapshot snapshot() const;
  std::optional<SegmentSnapshot> snapshot(SegmentId segment) const;
  std::vector<PeerSnapshot> peers() const;
  NetworkSnapshot network() const;
  // What each node that can be reached has last said, this one too.
  std::vector<NodeState> announcements() const;
  FlowPage flows(uint64_t cursor = 0) const;

  const Time& now() const;
  const Settings& settings() const;
  bool is_leaving() const;
  NodeId id() const;
  std::string name_of(NodeId node) const;
  std::string name_of(ClassId traffic_class) const;
  // A segment's `name`, or nothing.
  std::string label_of(SegmentId segment) const;
  // The route that a new flow would take.
  std::optional<Route> route_to(NodeId destination);
  // The paths that a new bonded flow would use, from the quickest on. It has the first alone if the
  // destination runs an older release.
  std::vector<Route> paths_to(NodeId destination);
  RouteState follow(const Route& route) const;
  Seal seal_on(const Route& route, NodeId edge) const;
  bool is_up(NodeId from, SegmentId segment) const;

  // Lanes and legs charge their buffers, and count their refusals, with the node's own.
  MemoryBudget& memory();
  Counters& counters();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace shortpipe::tunnel
