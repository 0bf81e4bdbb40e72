#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "tunnel/mesh/topology.hpp"
#include "tunnel/settings.hpp"

namespace shortpipe::tunnel {

// Knows which node an address is behind, and picks the route to it.
class Router {
 public:
  // Throws InputError if two names give the same identifier.
  Router(const Settings& settings, const Topology& topology);

  NodeId self() const { return self_; }
  std::string name_of(NodeId node) const;
  std::optional<NodeId> owner_of(const IpAddress& address) const;

  // Whether the chain runs between this node and `destination`, in either direction.
  bool joins(const Chain& chain, NodeId destination) const;
  // The first that is up of: `preferred`, the file's chains, the route with the fewest segments.
  std::optional<Route> pick(NodeId destination, const Chain* preferred = nullptr);
  bool is_up(const Route& route) const { return topology_.follow(self_, route).up; }

 private:
  struct Neighbour {
    NodeId node;
    SegmentId segment;
  };

  std::optional<Route> along(const Chain& chain, NodeId destination) const;
  void recompute();

  const Settings& settings_;
  const Topology& topology_;
  NodeId self_;
  std::unordered_map<NodeId, std::string> names_;
  std::map<IpAddress, std::pair<Prefix, NodeId>> owners_;  // by first address; no two overlap
  std::unordered_map<NodeId, std::vector<Neighbour>> neighbours_;
  std::unordered_map<NodeId, Route> routes_;
  std::optional<uint64_t> routes_version_;
};

}  // namespace shortpipe::tunnel
