#pragma once

#include <map>

#include "tunnel/mesh/announcer.hpp"
#include "tunnel/mesh/path_book.hpp"
#include "tunnel/mesh/router.hpp"
#include "tunnel/mesh/shared_queues.hpp"

namespace shortpipe::tunnel {

// The part of a node that a transit node needs: its segments, the flooding of state, and forwarding.
class Mesh {
 public:
  Mesh(Context& context, Directory directory);
  // For when the settings have been replaced. The lanes of segments that are gone must have been detached.
  void reconfigure(Directory directory);

  std::map<SegmentId, Segment>& segments() { return segments_; }
  const std::vector<SegmentId>& file_order() const { return file_order_; }
  const Topology& topology() const { return topology_; }
  Doubts& doubts() { return topology_.doubts(); }
  const Keyring& keyring() const { return router_.keyring(); }
  Router& router() { return router_; }
  const PathBook& path_book() const { return path_book_; }

  // The node that a route from this one leads to, as far as that is known.
  std::optional<NodeId> end_of(const Route& route) const;
  // Queues a frame for the segment `route[hop]`.
  void send(Frame frame);
  // The queue in which this node's frames for the route wait.
  Scheduler& queue_of(const Route& route);
  // When it last passed on a frame of other edges.
  Time forwarded_at() const { return forwarded_at_; }

  // These append the frames that end at this node to `arrived`. False means a breach of the protocol.
  bool receive(Segment& from, Frame frame, std::vector<Frame>& arrived);
  bool receive_datagram(Segment& from, ByteView datagram, std::vector<Frame>& arrived);
  void tick(std::vector<Frame>& arrived);

  // Brings the topology up to date with this node's own segments.
  void announce_breaks() { announcer_.announce_breaks(); }
  void transmit(std::vector<FlowId>& served);
  std::optional<Time> deadline() const;

  void describe(ParcelWriter& parcel) const;
  void resume(const Record& record);

 private:
  void match_segments_to_settings();
  bool dispatch(Segment& from, std::vector<Frame>& arrived);
  void forward(Segment& from, Frame frame);
  void relieve_memory();

  Context& context_;
  std::map<SegmentId, Segment> segments_;
  std::vector<SegmentId> file_order_;
  Topology topology_;
  Router router_;
  PathBook path_book_{context_, topology_};
  Flooding flooding_{context_, topology_, keyring()};
  Announcer announcer_{context_, segments_, topology_, keyring(), flooding_};
  SharedQueues shared_queues_;
  Scheduler no_queue_{context_};  // stays empty, for routes whose segment is gone
  Time forwarded_at_;
  std::vector<Frame> ready_;
};

}  // namespace shortpipe::tunnel
