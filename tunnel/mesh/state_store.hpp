#pragma once

#include <map>
#include <unordered_map>

#include "tunnel/mesh/keyring.hpp"
#include "tunnel/mesh/topology.hpp"
#include "tunnel/wire/parcel.hpp"
#include "tunnel/wire/state_signature.hpp"

namespace shortpipe::tunnel {

// Each node's newest state as the bytes that came, and when each part last changed. So it can say what a
// neighbour lacks. It keeps the topology in step.
class StateStore {
 public:
  enum class Outcome {
    kNews,
    kDisproves,  // it is signed, and replaces a state with no lower a sequence that was not
    kOld,
    kLacksBase,
    kForged,
    kInvalid,
  };
  // Rises with each piece of news.
  using Serial = uint64_t;

  StateStore(NodeId self, Topology& topology, const Keyring& keyring)
      : self_(self), topology_(topology), keyring_(keyring) {}

  // Another node's.
  Outcome take(const StateUpdate& update);
  // Signs and keeps this node's own. Unless it is whole, it lists only the capabilities and what has changed.
  void take_own(NodeState state, bool is_whole, MemoryBudget& memory);
  // For when the keyring has changed.
  void check_again();
  void forget(NodeId node);
  void describe(ParcelWriter& parcel) const;
  void resume(const Record& record);

  // Zero for an unknown node.
  uint64_t sequence_of(NodeId node) const;
  Serial serial_of(NodeId node) const;
  // Each node once, under the serial of its latest news.
  const std::map<Serial, NodeId>& news() const { return news_; }
  Serial newest() const { return newest_; }
  // News is vital if a node that has no traffic still needs it: it changes what can be reached, or tells of a
  // break. These are the serial of the latest, and the sequence of one node's latest.
  Serial newest_vital() const { return newest_vital_; }
  uint64_t vital_sequence_of(NodeId node) const { return stored_.at(node).vital_at; }
  // For the node's newest state.
  void mark_vital(NodeId node);
  // For a receiver that has the node's state at `sequence`. It holds until the store next changes.
  StateUpdate changes_since(NodeId node, uint64_t sequence) const;

 private:
  struct Entry {
    SegmentId id{};
    uint64_t changed_at = 0;  // a sequence; it may err late, since a node can skip versions
    std::vector<uint8_t> bytes;
  };
  struct Stored {
    std::vector<Entry> segments;  // by identifier
    size_t size = 0;              // of those
    std::vector<uint8_t> tail;
    uint64_t whole_at = 0;  // the sequence at which it last came whole; what changed before is not known
    uint64_t vital_at = 0;
    Serial serial = 0;
    uint64_t signed_at = 0;   // the sequence of its last state that was signed
    bool is_partial = false;  // a node on the way has left something out, so it is no base for an update
  };

  StateUpdate whole_after(const StateUpdate& update) const;
  StateProof check(const StateUpdate& update) const;
  void keep(const StateUpdate& update, NodeState state, bool is_partial);
  bool fits(const StateUpdate& update, const NodeState& parsed) const;
  bool is_vital(const NodeState& state, bool is_whole) const;

  NodeId self_;
  Topology& topology_;
  const Keyring& keyring_;
  std::unordered_map<NodeId, Stored> stored_;
  std::map<Serial, NodeId> news_;
  Serial newest_ = 0;
  Serial newest_vital_ = 0;
};

}  // namespace shortpipe::tunnel
