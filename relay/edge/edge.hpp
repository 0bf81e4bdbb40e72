#pragma once

#include "config/load.hpp"
#include "relay/edge/interceptor.hpp"
#include "tunnel/host.hpp"

namespace shortpipe::tunnel {
class Node;
}

namespace shortpipe::relay {

// Where a node meets end hosts: its TUN, if it has addresses, and the forwards that enter or leave here.
class Edge final : public tunnel::Host {
 public:
  Edge(Loop& loop, const config::NodeSetup& setup) : loop_(loop), setup_(setup), self_(setup.self()) {}

  void start(tunnel::Node& node);

  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin) override;
  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn) override { return interceptor_->hold(syn); }
  void deliver(ByteView packet) override { interceptor_->deliver(packet); }

 private:
  void listen(tunnel::Node& node, const config::Forward& forward);

  Loop& loop_;
  const config::NodeSetup& setup_;
  const config::Node& self_;
  std::optional<Interceptor> interceptor_;
  std::list<Listener> forwards_;
};

}  // namespace shortpipe::relay
