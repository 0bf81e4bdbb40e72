#pragma once

#include <unordered_map>

#include "tunnel/mesh/keyring.hpp"
#include "tunnel/settings.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// The names and keys behind the identifiers on the wire.
class Directory {
 public:
  // Throws InputError if two names give the same identifier.
  explicit Directory(const Settings& settings);

  const Keyring& keyring() const { return keyring_; }
  std::string name_of(NodeId node) const;
  // A segment's `name`, or nothing.
  std::string label_of(SegmentId segment) const;

 private:
  Keyring keyring_;
  std::unordered_map<NodeId, std::string> nodes_;
  std::unordered_map<SegmentId, std::string> labels_;
};

}  // namespace shortpipe::tunnel
