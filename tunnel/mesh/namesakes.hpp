#pragma once

#include "tunnel/context.hpp"
#include "tunnel/mesh/topology.hpp"
#include "tunnel/wire/state_update.hpp"

namespace shortpipe::tunnel {

// Deals with the states of other processes that have this node's name. Most are of the one before a restart.
// Of two that are alive, the newer keeps the name, and the older takes it back as soon as that is gone.
class Namesakes {
 public:
  Namesakes(Context& context, const Topology& topology) : context_(context), topology_(topology) {}

  // `sequence` is this node's own. These return the one that it must now outbid, if any.
  std::optional<uint64_t> on_state(const StateUpdate& rival, uint64_t sequence);
  std::optional<uint64_t> tick(uint64_t sequence);

 private:
  std::optional<uint64_t> outbid();
  bool has_segments_elsewhere() const;

  Context& context_;
  const Topology& topology_;
  const NodeId self_ = node_id(context_.settings.self);
  uint64_t rival_ = 0;  // its incarnation
  uint64_t rival_sequence_ = 0;
  bool has_outbid_ = false;  // that incarnation
  bool is_proven_alive_ = false;
  Time outbid_at_;
  bool is_present_ = false;
  std::optional<uint64_t> looked_at_;  // the topology's version
};

}  // namespace shortpipe::tunnel
