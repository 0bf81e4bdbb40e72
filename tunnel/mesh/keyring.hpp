#pragma once

#include <map>
#include <set>

#include "crypto/signature.hpp"
#include "tunnel/settings.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

// Whom the network file lets this node believe.
class Keyring {
 public:
  explicit Keyring(const Settings& settings);

  const crypto::Signer& signer() const { return signer_; }
  // None for a node that is not in the file.
  std::span<const PublicKey> keys_of(NodeId node) const;
  bool has_key(NodeId node, const PublicKey& key) const;
  // The edges that this node may have traffic for.
  const std::set<NodeId>& partners() const { return partners_; }
  bool has_segment(NodeId node, const SegmentState& segment) const;

  // A node with one neighbour has no route that a lie could spoil, and nobody to pass one on to. So it checks
  // only the announcements that decide what it seals.
  bool takes_on_trust(NodeId node) const {
    return only_neighbour_ && node != only_neighbour_ && !partners_.contains(node);
  }
  bool checks_alike(const Keyring& other) const {
    return keys_ == other.keys_ && partners_ == other.partners_ && only_neighbour_ == other.only_neighbour_;
  }

 private:
  crypto::Signer signer_;
  std::map<NodeId, std::vector<PublicKey>> keys_;
  std::set<NodeId> partners_;
  std::map<SegmentId, std::pair<NodeId, NodeId>> ends_;  // the lower first
  std::optional<NodeId> only_neighbour_;
};

}  // namespace shortpipe::tunnel
