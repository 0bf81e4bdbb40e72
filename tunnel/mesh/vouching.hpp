#pragma once

#include "tunnel/mesh/keyring.hpp"
#include "tunnel/mesh/topology.hpp"

namespace shortpipe::tunnel {

// Whether a node that has signed before may be taken to say this without a signature that the file knows. It
// may have gone back to the first release, or have a key that the file lacks. That is believed only if no
// neighbour of it says otherwise, and only of the segments that the file gives it. So whoever forges this
// must already carry all of that node's traffic.
bool may_go_unsigned(const NodeState& claimed, NodeId self, const Topology& topology, const Keyring& keyring);

// Whether a neighbour that signs, and that can be reached without the node, says that it has a key of the
// file.
bool is_vouched_for(NodeId node, NodeId self, const Topology& topology, const Keyring& keyring);

}  // namespace shortpipe::tunnel
