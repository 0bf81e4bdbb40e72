#pragma once

#include "relay/lane/tls.hpp"
#include "relay/loop.hpp"
#include "tunnel/mesh/lane.hpp"

namespace shortpipe::relay {

// Frames over TLS over TCP.
class TcpLane final : public tunnel::Lane {
 public:
  enum class Fault { kUnknownKey, kBadHandshake, kHandshakeTimeout, kBadFrame, kClosed };

  // No call is made from inside a method of tunnel::Lane.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual bool is_welcome(const config::PublicKey& key) = 0;
    virtual void on_secured() = 0;
    virtual void on_frame(tunnel::Frame frame) = 0;
    // The last call. The owner may destroy the lane.
    virtual void on_closed(Fault fault, const std::string& why) = 0;
  };

  // What all lanes use in turn, so that it stays in the CPU's cache.
  struct Shared {
    Loop& loop;
    const Identity& identity;
    MemoryBudget& memory;
    std::vector<uint8_t> ciphertext = std::vector<uint8_t>(256 * 1024);
    std::vector<uint8_t> plaintext;
  };

  TcpLane(Shared& shared, os::Fd socket, Tls::Role role, Owner& owner);

  // Stops the clock that a newcomer runs against.
  void admit() { timer_.cancel(); }
  void close(Fault fault, const std::string& why);
  bool bind_to_interface(const std::string& name);

  bool has_room() const override;
  void send(const tunnel::Frame& frame) override;
  void flush() override;
  tunnel::LaneCounters measure() const override;
  void apply(const tunnel::LaneSettings& settings) override;
  void restart_congestion_control() override;
  void abort(const std::string& reason) override { close(Fault::kClosed, reason); }

 private:
  void read_some();
  void take(ByteView ciphertext);
  bool take_plaintext(ByteView plaintext);
  void seal_record();
  void write_some();

  Shared& shared_;
  Owner& owner_;
  Watch watch_;
  Family family_;
  Timer timer_;
  Identity identity_;  // a copy, which a reload leaves alone
  Tls tls_;
  tunnel::FrameDecoder decoder_;
  tunnel::LaneSettings settings_;
  size_t written_ = 0;  // of the TLS output
  bool blocked_ = false;
  bool secured_ = false;
  bool closed_ = false;
};

}  // namespace shortpipe::relay
