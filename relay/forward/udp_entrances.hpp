#pragma once

#include "os/udp.hpp"
#include "relay/forward/entrances.hpp"
#include "relay/forward/udp_conversations.hpp"

namespace shortpipe::relay {

// The ports of the UDP forwards that enter at this node. They change in the same steps as Entrances.
class UdpEntrances {
 public:
  using Forwards = Entrances::Forwards;

  UdpEntrances(Loop& loop, tunnel::Node& node, const Inheritance& inheritance);

  void prepare(const Forwards& wanted, Inheritance& inheritance);
  void commit(Forwards wanted);
  void roll_back();
  void describe(ParcelWriter& parcel) const;

  // Returns whether its client is known.
  bool answer(const tunnel::DatagramKey& key, ByteView payload);
  uint64_t list(uint64_t cursor, const ListDatagrams& add);

 private:
  struct Client {
    Endpoint port;    // the forward's `listen`
    IpAddress local;  // that it sent to, and must hear from
  };

  void read(const Endpoint& port);

  Loop& loop_;
  tunnel::Node& node_;
  Forwards forwards_;
  std::map<Endpoint, Watch> ports_;
  UdpConversations<Client> clients_;
  std::optional<os::UdpReader> reader_;  // it is large, and most nodes need none
};

}  // namespace shortpipe::relay
