#pragma once

#include <algorithm>
#include <map>

#include "tunnel/settings.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// The edges that can all serve the same traffic: one, or several of a site.
struct Place {
  std::vector<NodeId> nodes;  // in the file's order
  bool spreads = false;       // they all masquerade, so replies find whichever a flow takes

  bool has(NodeId node) const { return std::ranges::find(nodes, node) != nodes.end(); }
  void fields(auto& io) { io(nodes, spreads); }
};

// Knows which nodes an address is behind, and so who may send what to whom. The longest prefix wins.
class AddressPlan {
 public:
  explicit AddressPlan(const Settings& settings);
  AddressPlan(AddressPlan&&) = default;
  AddressPlan& operator=(AddressPlan&&) = default;

  // A place with no node stands for none.
  const Place& owners_of(const IpAddress& address) const;
  // Where this node's traffic for the address leaves the network: at its owner, or at the Internet exit.
  const Place& exits_for(const IpAddress& destination) const { return place_of(destination, self_); }
  // A site, or a node alone.
  Place named(NodeId name) const;
  // That node's site, if it has one.
  const Place& site_of(NodeId node) const;
  bool has_sites() const { return !sites_.empty(); }

  // Whether a host of `entry` may start a conversation with `destination` by way of `exit`.
  bool may_start(NodeId entry, const IpAddress& source, NodeId exit, const IpAddress& destination) const;
  // The same for a flow that this node is asked to let out.
  bool admits(NodeId origin, const IpAddress& source, const IpAddress& destination) const {
    return may_start(origin, source, self_, destination);
  }

 private:
  struct Subnet {
    Place owners;
    const std::pair<const Prefix, Subnet>* within = nullptr;
  };

  const Place& place_of(const IpAddress& address, NodeId seen_from) const;

  NodeId self_;
  std::map<Prefix, Subnet> subnets_;
  std::map<NodeId, Place> sites_;           // by the hash of their names
  std::map<NodeId, NodeId> site_names_;     // by node
  std::map<NodeId, Place> internet_exits_;  // by the node that uses them
};

}  // namespace shortpipe::tunnel
