#pragma once

#include <map>

#include "relay/edge/leg_tuples.hpp"
#include "relay/leg/socket_leg.hpp"
#include "relay/leg/source_ports.hpp"

// The legs that a far edge dials.
namespace shortpipe::relay {

// Those that go through the TUN.
class ServerLegs {
 public:
  ServerLegs(Loop& loop, LegTuples& tuples) : loop_(loop), tuples_(tuples) {}

  // From the client's own address, and its port if that is free. If it is to be masqueraded, the port must be
  // free among all clients: a port that NAT has changed would be lost in a flush of conntrack.
  std::unique_ptr<tunnel::Leg> dial(Endpoint client, const Endpoint& server, uint8_t dscp, bool masqueraded);
  std::unique_ptr<tunnel::Leg> resume(const LegState& state, Inheritance& inheritance);
  // Probes the legs from this port to the server, whatever address the host has masqueraded them as.
  void probe(const Endpoint& server, uint16_t port);

 private:
  class Leg;
  using Index = std::multimap<std::pair<uint16_t, Endpoint>, SocketLeg*>;

  Loop& loop_;
  LegTuples& tuples_;
  Index by_port_and_server_;
};

// A leg that has already failed with this errno.
std::unique_ptr<tunnel::Leg> fail_to_dial(Loop& loop, int error);

}  // namespace shortpipe::relay
