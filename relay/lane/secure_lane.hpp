#pragma once

#include "crypto/identity.hpp"
#include "runtime/loop.hpp"
#include "tunnel/segment/lane.hpp"

namespace shortpipe::relay {

// What TCP and QUIC lanes have in common: a handshake against the clock, an owner, and one way to end.
class SecureLane : public tunnel::Lane {
 public:
  enum class Fault { kUnreachable, kUnknownKey, kBadHandshake, kHandshakeTimeout, kBadFrame, kClosed };

  // No call is made from inside a method of tunnel::Lane.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual bool is_welcome(const PublicKey& key) = 0;
    virtual void on_secured() = 0;
    virtual void on_frame(tunnel::Frame frame) = 0;
    virtual void on_datagram(ByteView datagram) = 0;
    // The last call. The owner may destroy the lane.
    virtual void on_closed(Fault fault, const std::string& why) = 0;
  };

  static constexpr Duration kHandshakeLimit = 10s;

  SecureLane(Loop& loop, Owner& owner, Duration handshake_limit = kHandshakeLimit)
      : owner_(owner), timer_(loop) {
    timer_.start(handshake_limit,
                 [this] { close(Fault::kHandshakeTimeout, "it did not finish the handshake in time"); });
  }

  // Stops the clock that a newcomer runs against.
  void admit() {
    if (!closed_) timer_.cancel();
  }
  void close(Fault fault, const std::string& why) {
    if (!std::exchange(closed_, true)) timer_.start(0s, [this, fault, why] { owner_.on_closed(fault, why); });
  }
  void abort(const std::string& reason) final { close(Fault::kClosed, reason); }
  virtual bool bind_to_interface(const std::string& name) = 0;

 protected:
  Owner& owner() const { return owner_; }
  bool closed() const { return closed_; }

 private:
  Owner& owner_;
  Timer timer_;
  bool closed_ = false;
};

}  // namespace shortpipe::relay
