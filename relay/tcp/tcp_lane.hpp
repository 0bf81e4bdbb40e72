#pragma once

#include "crypto/tls.hpp"
#include "relay/lane/lane_socket.hpp"
#include "relay/lane/secure_lane.hpp"

namespace shortpipe::relay {

// Frames over TLS over TCP.
class TcpLane final : public SecureLane {
 public:
  // What all lanes use in turn, so that it stays in the CPU's cache.
  struct Shared {
    Loop& loop;
    const crypto::Identity& identity;
    MemoryBudget& memory;
    std::vector<uint8_t> ciphertext = std::vector<uint8_t>(256 * 1024);
    std::vector<uint8_t> plaintext;
  };

  TcpLane(Shared& shared, os::Fd socket, crypto::TlsSession::Role role, Owner& owner);

  bool bind_to_interface(const std::string& name) override;
  Transport transport() const override { return Transport::kTcp; }
  bool has_room() const override;
  void send(const tunnel::Frame& frame) override;
  void flush() override;
  tunnel::LaneCounters measure() const override;
  void apply(const tunnel::LaneSettings& settings) override;
  void restart_congestion_control() override;

 private:
  void read_some();
  void take(ByteView ciphertext);
  bool take_plaintext(ByteView plaintext);
  void seal_record();
  void write_some();

  Shared& shared_;
  Watch watch_;
  Family family_;
  crypto::Tls tls_;
  tunnel::FrameDecoder decoder_;
  tunnel::LaneSettings settings_;
  mutable PacketCounts packets_;
  size_t written_ = 0;  // of the TLS output
  bool blocked_ = false;
  bool secured_ = false;
};

}  // namespace shortpipe::relay
