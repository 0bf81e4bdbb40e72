#pragma once

#include <map>

#include "config/network.hpp"
#include "relay/inheritance.hpp"
#include "runtime/listener.hpp"

namespace shortpipe::tunnel {
class Node;
}

namespace shortpipe::relay {

// The listeners of the forwards that enter at this node. They change in two steps, and only the first can
// fail.
class Entrances {
 public:
  using Forwards = std::map<Endpoint, config::Forward>;  // by `listen`

  Entrances(Loop& loop, tunnel::Node& node) : loop_(loop), node_(node) {}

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

  Loop& loop_;
  tunnel::Node& node_;
  Forwards forwards_;
  std::map<Endpoint, Listener> listeners_;
};

}  // namespace shortpipe::relay
