#pragma once

#include <map>

#include "config/network.hpp"
#include "relay/forward/proxy_clients.hpp"
#include "runtime/listener.hpp"

namespace shortpipe::tunnel {
class Node;
}

namespace shortpipe::relay {

// The listeners of the TCP forwards and proxies that enter at this node. They change in two steps, and only
// the first can fail.
class Entrances {
 public:
  using Forwards = std::map<Endpoint, config::Forward>;  // by `listen`

  Entrances(Loop& loop, tunnel::Node& node, Inheritance& inheritance);

  // Opens the listeners that are missing.
  void prepare(const Forwards& wanted, Inheritance& inheritance);
  // Closes those that are not wanted, and leads new connections to these forwards.
  void commit(Forwards wanted);
  // Undoes `prepare`.
  void roll_back();
  void describe(ParcelWriter& parcel) const;

 private:
  void listen(const Endpoint& wanted, Inheritance& inheritance);
  void accept(const config::Forward& forward, os::Fd socket, const Endpoint& client);
  void on_asked(const Endpoint& port, os::Fd socket, const Endpoint& client, const ProxyRequest& request);
  void open(const config::Forward& forward, std::unique_ptr<tunnel::Leg> leg, tunnel::Open request);

  Loop& loop_;
  tunnel::Node& node_;
  ProxyClients proxy_clients_;
  Forwards forwards_;
  std::map<Endpoint, Listener> listeners_;
};

// For the log.
std::string describe_forward(const config::Forward& forward);

}  // namespace shortpipe::relay
