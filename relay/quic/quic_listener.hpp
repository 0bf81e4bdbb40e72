#pragma once

#include <ngtcp2/ngtcp2.h>

#include "relay/quic/port.hpp"

namespace shortpipe::relay::quic {

// A dialler's first packet, from an address that it has shown to be its own.
struct Caller {
  Port& port;
  os::UdpPath path;
  ngtcp2_pkt_hd header;
  ngtcp2_cid first_id;  // that it asked for before the Retry
};

// A node's UDP port. It keeps nothing for a stranger until that has answered a Retry, so a forged source
// costs no memory and gets less back than it sent.
class QuicListener {
 public:
  // It may make a connection on the caller's port, which then gets the packet.
  using Accept = std::function<void(const Caller&)>;

  QuicListener(Shared& shared, os::Fd socket, Accept accept);

  const os::Fd& fd() const { return port_.fd(); }

 private:
  void on_stray(const os::UdpPath& path, ByteView packet);
  void on_first_packet(const os::UdpPath& path, const ngtcp2_pkt_hd& header, ByteView packet);
  void reset(const os::UdpPath& path, ByteView packet);
  void answer(const os::UdpPath& path, ngtcp2_ssize size);

  Shared& shared_;
  Accept accept_;
  std::array<uint8_t, 32> retry_secret_{};
  Port port_;
};

}  // namespace shortpipe::relay::quic
