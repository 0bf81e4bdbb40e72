#pragma once

#include <functional>
#include <map>

#include "config/network.hpp"
#include "relay/inheritance.hpp"

namespace shortpipe::relay {

using ForwardsByPort = std::map<Endpoint, config::Forward>;  // by `listen`

void log_forward(const config::Forward& forward);

// The sockets of one protocol's forwards that enter at this node. They change in two steps, and only the
// first can fail.
template <class Socket>
class EntryPorts {
 public:
  using Sockets = std::map<Endpoint, Socket>;
  // Adds the socket for that `listen`, or throws.
  using Open = std::function<void(Sockets& sockets, const Endpoint& port, Inheritance& inheritance)>;

  explicit EntryPorts(Open open) : open_(std::move(open)) {}

  // Opens the sockets that are missing.
  void prepare(const ForwardsByPort& wanted, Inheritance& inheritance) {
    for (const auto& [port, forward] : wanted) {
      if (sockets_.contains(port)) continue;
      // A port cannot be bound to one address and to all of them at once.
      std::erase_if(sockets_, [&, number = port.port](const auto& open) {
        return open.first.port == number && !wanted.contains(open.first);
      });
      open_(sockets_, port, inheritance);
    }
  }

  // Closes those that are not wanted, and leads new clients to these forwards.
  void commit(ForwardsByPort wanted) {
    std::erase_if(sockets_, [&](const auto& open) { return !wanted.contains(open.first); });
    for (const auto& [port, forward] : wanted) {
      if (!forwards_.contains(port) || forwards_.at(port) != forward) log_forward(forward);
    }
    forwards_ = std::move(wanted);
  }

  // Undoes `prepare`.
  void roll_back() {
    commit(forwards_);
    Inheritance none;
    prepare(forwards_, none);
  }

  const ForwardsByPort& forwards() const { return forwards_; }
  const Sockets& sockets() const { return sockets_; }
  Socket& socket_at(const Endpoint& port) { return sockets_.at(port); }

 private:
  Open open_;
  ForwardsByPort forwards_;
  Sockets sockets_;
};

}  // namespace shortpipe::relay
