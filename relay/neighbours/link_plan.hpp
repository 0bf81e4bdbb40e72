#pragma once

#include <map>

#include "config/load.hpp"
#include "relay/lane/proxy_tunnel.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::relay {

// How this node makes the lanes of one segment.
struct LinkPlan {
  // What the lanes cannot follow: a change to it closes them.
  struct Binding {
    std::optional<HostPort> dial;  // unset: the peer dials
    std::optional<std::string> interface;
    std::optional<ProxyWay> way;

    const HostPort& first_hop() const { return way ? way->proxy : dial.value(); }
    bool operator==(const Binding&) const = default;
  };

  std::string title;  // for the log
  std::vector<PublicKey> keys;
  Binding binding;
  Transport transport = Transport::kTcp;

  bool welcomes(const PublicKey& key) const { return std::ranges::find(keys, key) != keys.end(); }
};

using LinkPlans = std::map<tunnel::SegmentId, LinkPlan>;
LinkPlans plan_links(const config::NodeSetup& setup);

}  // namespace shortpipe::relay
