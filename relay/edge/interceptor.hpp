#pragma once

#include <unordered_map>

#include "relay/edge/host_setup.hpp"
#include "relay/edge/syn_backlog.hpp"
#include "relay/listener.hpp"
#include "tunnel/counters.hpp"
#include "tunnel/flow/leg.hpp"
#include "tunnel/packet/ip_packet.hpp"

namespace shortpipe::relay {

// Takes traffic off the wire: the TUN device, and the transparent listeners that held SYNs are handed to.
class Interceptor {
 public:
  using OnPacket = std::function<void(ByteView)>;
  Interceptor(Loop& loop, tunnel::Counters& counters, OnPacket on_packet);

  // Sets the host up for the role, at start and at each change. If this throws, the earlier role stands.
  void take(const EdgeRole& role);

  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn);
  void deliver(ByteView packet);

 private:
  class ClientLeg;

  // The two sockets behind a family's ListenerPorts.
  struct Listeners {
    Listeners(Interceptor& home, Family family);
    ListenerPorts ports() const;

    Listener transparent;
    os::Fd plain;
  };

  void accept(os::Fd socket, const Endpoint& client);
  void read_some();

  Loop& loop_;
  tunnel::Counters& counters_;
  OnPacket on_packet_;
  Watch tun_;
  std::vector<uint8_t> buffer_;
  std::unordered_map<tunnel::Tuple, ClientLeg*, tunnel::TupleHash> clients_;
  SynBacklog backlog_;
  std::map<Family, Listeners> listeners_;
  HostSetup setup_;
};

}  // namespace shortpipe::relay
