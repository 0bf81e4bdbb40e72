#pragma once

#include "config/load.hpp"
#include "relay/forward/entrances.hpp"
#include "relay/forward/exits.hpp"
#include "relay/forward/udp_entrances.hpp"
#include "relay/forward/udp_exits.hpp"

namespace shortpipe::relay {

// All the forwards and proxies that enter or leave at this node.
class Forwards {
 public:
  // Its own copy of what concerns it in the file.
  struct Duties {
    explicit Duties(const config::NodeSetup& setup);

    ForwardsByPort entering;
    ForwardsByPort entering_udp;
    std::vector<config::Forward> leaving;
    std::vector<config::Forward> leaving_udp;
    std::vector<Prefix> network;  // every node's addresses, if a proxy needs them
  };

  Forwards(Loop& loop, tunnel::Node& node, Inheritance& inheritance);

  // A change has two steps, and only the first can fail.
  void prepare(const Duties& wanted, Inheritance& inheritance);
  void commit(Duties wanted);
  void roll_back();
  // For good. Conversations go on.
  void stop_accepting() { entrances_.reset(); }
  void describe(ParcelWriter& parcel) const;

  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin) {
    return exits_.dial(request, origin);
  }
  bool deliver_datagram(const tunnel::DatagramKey& key, bool is_reply, ByteView payload,
                        tunnel::NodeId edge) {
    return is_reply ? udp_entrances_.answer(key, payload) : udp_exits_.deliver(key, payload, edge);
  }
  uint64_t list_datagrams(uint64_t cursor, const ListDatagrams& add);

 private:
  std::optional<Entrances> entrances_;
  Exits exits_;
  UdpEntrances udp_entrances_;
  UdpExits udp_exits_;
};

}  // namespace shortpipe::relay
