#pragma once

#include "relay/forward/entry_ports.hpp"
#include "relay/forward/proxy_clients.hpp"
#include "runtime/listener.hpp"

namespace shortpipe::tunnel {
class Node;
}

namespace shortpipe::relay {

// Serves the clients of the TCP forwards and proxies that enter at this node.
class Entrances {
 public:
  using Ports = EntryPorts<Listener>;

  Entrances(Loop& loop, tunnel::Node& node, Inheritance& inheritance);

  Ports& ports() { return ports_; }
  void describe(ParcelWriter& parcel) const;

 private:
  void listen(Ports::Sockets& listeners, const Endpoint& port, Inheritance& inheritance);
  void accept(const config::Forward& forward, os::Fd socket, const Endpoint& client);
  void on_asked(const Endpoint& port, os::Fd socket, const Endpoint& client, const ProxyRequest& request);
  void open(const config::Forward& forward, std::unique_ptr<tunnel::Leg> leg, tunnel::Open request);

  Loop& loop_;
  tunnel::Node& node_;
  ProxyClients proxy_clients_;
  Ports ports_;
};

}  // namespace shortpipe::relay
