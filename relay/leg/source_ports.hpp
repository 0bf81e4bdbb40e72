#pragma once

#include <deque>
#include <map>

#include "runtime/connector.hpp"

namespace shortpipe::relay {

// Dials forwards' targets without a long search for a source port.
//
// A port stays in TIME_WAIT for a minute after this end closes first. The kernel passes over those one by
// one, so at a few hundred connections a second each connect() takes milliseconds, and then fails. It does
// reuse one for a socket that asks for it by number, where TCP timestamps make that safe. But other programs
// then cannot have that port, so this asks only for ports that it has just used, and only once there are
// many.
class SourcePorts {
 public:
  using Prepare = std::function<bool(const os::Fd&)>;

  // As `dial_tcp`. With no port left, it fails with EADDRNOTAVAIL and counts that.
  os::Fd dial(const Endpoint& target, const Prepare& prepare, uint64_t& refusals);
  void release(const Endpoint& target, uint16_t port);

 private:
  struct Target {
    std::deque<std::pair<Time, uint16_t>> released;  // within the last minute, the oldest first
    Time exhausted_until;
  };

  Target& find(const Endpoint& target);

  const size_t reuse_from_ = count_ports() / 8;
  std::map<Endpoint, Target> targets_;
  Time swept_at_;

  static size_t count_ports();
};

// Makes the kernel's own search take every port in turn. By default it first goes through all the even ones.
void shorten_port_search(const os::Fd& socket);

}  // namespace shortpipe::relay
