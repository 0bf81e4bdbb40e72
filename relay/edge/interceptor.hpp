#pragma once

#include <list>
#include <unordered_map>

#include "relay/edge/host_setup.hpp"
#include "relay/listener.hpp"
#include "tunnel/flow/leg.hpp"
#include "tunnel/packet/ip_packet.hpp"

namespace shortpipe::relay {

// Takes traffic off the wire: the TUN device, and the transparent listeners that held SYNs are handed to.
class Interceptor {
 public:
  using OnPacket = std::function<void(ByteView)>;
  Interceptor(Loop& loop, const config::Network& network, const config::Node& self, OnPacket on_packet);

  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn);
  void deliver(ByteView packet);

 private:
  class ClientLeg;

  ListenerPorts listen(Family family);
  void read_some();

  Loop& loop_;
  OnPacket on_packet_;
  Watch tun_;
  std::vector<uint8_t> buffer_;
  std::unordered_map<tunnel::Tuple, ClientLeg*, tunnel::TupleHash> clients_;
  std::list<Listener> listeners_;
  std::vector<os::Fd> plain_listeners_;
  std::optional<HostSetup> setup_;
};

}  // namespace shortpipe::relay
