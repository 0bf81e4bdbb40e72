#pragma once

#include "tunnel/mesh/flooding.hpp"
#include "tunnel/mesh/namesakes.hpp"

namespace shortpipe::tunnel {

// Decides what this node says of itself, and when: a failure at once, and a measurement only if it has moved
// and some node has a use for it.
class Announcer {
 public:
  Announcer(Context& context, const std::map<SegmentId, Segment>& segments, const Topology& topology,
            const Keyring& keyring, Flooding& flooding);

  // At the start, and after a reload.
  void announce_all();
  // At each turn.
  void announce_breaks();
  void tick();

  uint64_t sequence() const { return sequence_; }
  // Announces all, with a higher sequence than this one.
  void outbid(std::optional<uint64_t> sequence);

 private:
  // Which figures may be news now.
  struct Audience {
    bool windows = false;
    bool routes = false;
    bool people = false;
  };

  const NodeState& announced() const { return *topology_.find(self_); }
  NodeState next_state();
  SegmentState state_of(const Segment& segment) const;
  void announce_changes(const Audience& audience);

  const Context& context_;
  const std::map<SegmentId, Segment>& segments_;
  const Topology& topology_;
  const Keyring& keyring_;
  Flooding& flooding_;
  const NodeId self_ = node_id(context_.settings.self);
  // A restarted node's count starts above its old one, unless the clock was set back; see Namesakes.
  uint64_t sequence_ = context_.settings.started;
  uint32_t breaks_ = 0;
  bool leaving_ = false;
  Time figures_at_;
  Namesakes namesakes_;
};

}  // namespace shortpipe::tunnel
