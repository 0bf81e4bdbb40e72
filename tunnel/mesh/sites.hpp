#pragma once

#include "tunnel/ip/address_plan.hpp"
#include "tunnel/mesh/mesh.hpp"

namespace shortpipe::tunnel {

// Says which of a place's edges takes new traffic, and which edges are gone.
class Sites {
 public:
  Sites(const Context& context, const AddressPlan& addresses, Mesh& mesh)
      : context_(context), addresses_(addresses), mesh_(mesh) {}

  // The place must have a node. If none is up, this gives its first. `hash` stands for the conversation.
  NodeId pick(const Place& place, uint64_t hash);
  // A route to it answers.
  bool is_up(NodeId node) { return mesh_.router().reaches(node, Drawback::kShunned); }
  // The next of the place's nodes after this one that is up, and not stopping unless that will do.
  std::optional<NodeId> next_partner(const Place& place, bool may_be_leaving);

  // It has been away for longer than a hand-over takes, while another node of its site was up.
  bool is_replaced(NodeId edge) const { return replaced_.contains(edge); }
  // The nodes that are up, or were a moment ago. Nothing, unless the settings ask for it.
  const std::optional<std::set<NodeId>>& within_reach() const { return within_reach_; }
  // Returns whether that has changed.
  bool tick();

  void describe(ParcelWriter& parcel) const;
  void resume(const Record& record);

 private:
  bool follow_reach();
  void follow_replacements();

  const Context& context_;
  const AddressPlan& addresses_;
  Mesh& mesh_;
  std::map<NodeId, Time> counts_until_;  // as within reach
  std::optional<std::set<NodeId>> within_reach_;
  std::map<NodeId, Time> missed_since_;
  std::set<NodeId> replaced_;
};

}  // namespace shortpipe::tunnel
