#pragma once

#include <memory>

#include "tunnel/flow/leg.hpp"
#include "tunnel/snapshot.hpp"

namespace shortpipe::tunnel {

struct IpPacket;

// Names a conversation of a UDP forward, at both of its edges.
struct DatagramKey {
  uint64_t forward = 0;  // a hash of its name
  Endpoint client;

  static uint64_t of_name(std::string_view name);
  auto operator<=>(const DatagramKey&) const = default;
};

// What an edge needs from the machine that it runs on.
class Host {
 public:
  virtual ~Host() = default;

  // Connects to the destination or the forward's target. Null if no such forward enters at `origin`.
  virtual std::unique_ptr<Leg> dial(const Open& request, NodeId origin) = 0;
  // Keeps a client's SYN until the leg is admitted or refused. Null if it repeats one that is known.
  virtual std::unique_ptr<Leg> hold(const IpPacket& syn) = 0;
  virtual void deliver(ByteView packet) = 0;
  // For a host's packet that came by way of another edge of the site. Returns whether it was for a leg here.
  virtual bool pass_to_leg(const IpPacket& /*packet*/) { return false; }
  // Of a UDP forward, from that edge. Returns whether it may come from there.
  virtual bool deliver_datagram(const DatagramKey& /*key*/, bool /*is_reply*/, ByteView /*payload*/,
                                NodeId /*edge*/) {
    return false;
  }
  // Their conversations, from `cursor` on. Each has its key, for the node to find its route by. Returns the
  // next cursor, or 0.
  virtual uint64_t list_datagrams(uint64_t /*cursor*/,
                                  const std::function<void(const DatagramKey&, FlowSnapshot)>& /*add*/) {
    return 0;
  }
  // A leg of the process before this one. Null if this one has no place for it.
  virtual std::unique_ptr<Leg> take_over(ByteView /*description*/, const Open& /*request*/,
                                         NodeId /*origin*/) {
    return nullptr;
  }
};

}  // namespace shortpipe::tunnel
