#pragma once

#include "os/udp.hpp"
#include "relay/forward/entry_ports.hpp"
#include "relay/forward/udp_conversations.hpp"

namespace shortpipe::tunnel {
class Node;
}

namespace shortpipe::relay {

// Serves the clients of the UDP forwards that enter at this node.
class UdpEntrances {
 public:
  using Ports = EntryPorts<Watch>;

  UdpEntrances(Loop& loop, tunnel::Node& node, const Inheritance& inheritance);

  Ports& ports() { return ports_; }
  // After a change of the ports: forgets the clients of the forwards that are gone.
  void prune();
  void describe(ParcelWriter& parcel) const;

  // Returns whether its client is known.
  bool answer(const tunnel::DatagramKey& key, ByteView payload);
  uint64_t list(uint64_t cursor, const ListDatagrams& add);

 private:
  struct Client {
    Endpoint port;    // the forward's `listen`
    IpAddress local;  // that it sent to, and must hear from
  };

  void listen(Ports::Sockets& watches, const Endpoint& port, Inheritance& inheritance);
  void read(const Endpoint& port);

  Loop& loop_;
  tunnel::Node& node_;
  Ports ports_;
  UdpConversations<Client> clients_;
  std::optional<os::UdpReader> reader_;  // it is large, and most nodes need none
};

}  // namespace shortpipe::relay
