#pragma once

#include <functional>
#include <map>

#include "tunnel/mesh/flood_link.hpp"

namespace shortpipe::tunnel {

// Spreads every node's state to every other, and forgets the nodes that are gone.
class Flooding {
 public:
  Flooding(Context& context, Topology& topology, const Keyring& keyring)
      : context_(context), topology_(topology), keyring_(keyring), store_(self_, topology, keyring) {}

  // After a change to the node's segments.
  void match(std::map<SegmentId, Segment>& segments);
  // Unless it is whole, `state` lists only the capabilities and the segments that have changed.
  void publish(NodeState state, bool is_whole);
  // For when the keyring has changed.
  void check_again();
  // Takes a STATE or FLOOD frame. False for a breach of the protocol.
  bool receive(SegmentId from, const Frame& frame);

  StateStore& store() { return store_; }
  const StateStore& store() const { return store_; }

  void tick();
  void transmit();
  std::optional<Time> deadline() const { return deadline_; }

  // A state is going round under this node's name. It may be another process's.
  std::function<void(const StateUpdate&)> on_own_name;

 private:
  void follow_breaks();
  void ration_metered_links();
  bool take_batch(FloodLink& from, ByteView batch);
  bool take(FloodLink& from, const StateUpdate& update);
  void on_forgery(FloodLink& from, NodeId node);
  void ask_again(NodeId node, const std::set<SegmentId>& segments);
  void ask_again_for_refused();
  bool leads_to_unknown_node(const std::unordered_set<NodeId>& connected) const;
  void forget_lost_nodes(const std::unordered_set<NodeId>& connected);

  Context& context_;
  const Topology& topology_;
  const Keyring& keyring_;
  const NodeId self_ = node_id(context_.settings.self);
  StateStore store_;
  std::map<SegmentId, FloodLink> links_;
  std::vector<FloodLink*> metered_;
  std::unordered_set<NodeId> informed_;       // see FloodLink::ration
  std::optional<uint64_t> informed_version_;  // of the topology
  SegmentId next_link_{};
  uint32_t breaks_ = 0;
  std::optional<Time> first_summary_at_;
  std::optional<Time> deadline_;

  // What seemed forged, and where it came from. It may only have overtaken the news that explains it.
  std::map<NodeId, std::set<SegmentId>> refused_;
  std::optional<NodeId> last_refused_;  // that was looked at
  uint64_t refused_version_ = 0;        // of the topology, when that round began
  NoticeLimit forgery_notices_;

  std::unordered_map<NodeId, Time> lost_since_;
  bool has_forgotten_ = false;
  uint64_t surveyed_version_ = 0;  // of the topology
  Time surveyed_at_;
};

}  // namespace shortpipe::tunnel
