#pragma once

#include <memory>

#include "tunnel/flow/leg.hpp"

namespace shortpipe::tunnel {

struct IpPacket;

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
  // A leg of the process before this one. Null if this one has no place for it.
  virtual std::unique_ptr<Leg> take_over(ByteView /*description*/, const Open& /*request*/,
                                         NodeId /*origin*/) {
    return nullptr;
  }
};

}  // namespace shortpipe::tunnel
