#pragma once

#include <ngtcp2/ngtcp2_crypto.h>

#include "crypto/tls_session.hpp"
#include "relay/lane/secure_lane.hpp"
#include "relay/quic/controller.hpp"
#include "relay/quic/inbox.hpp"
#include "relay/quic/outbox.hpp"
#include "relay/quic/quic_listener.hpp"

namespace shortpipe::relay::quic {

// One connection of ngtcp2's, with its settings, its TLS session, and what its callbacks fill and empty.
class Connection {
 public:
  // Without a caller, it dials.
  Connection(Shared& shared, Port& port, PortUser& user, const os::UdpPath& path, const Caller* caller,
             crypto::TlsSession::KeyCheck is_welcome);
  Connection(const Connection&) = delete;
  ~Connection();

  ngtcp2_conn* get() const { return connection_; }
  // For an error of the library's. It also sets what the peer is told.
  std::pair<SecureLane::Fault, std::string> explain(int error);
  // Writes the packet that tells the peer of the end, and returns its size, if there is one to send.
  ngtcp2_ssize write_farewell(ngtcp2_path* path, Space space);

  Controller controller;
  Outbox outbox;
  Inbox inbox;
  DatagramQueue datagrams;  // that have arrived
  uint64_t received_bytes = 0;

 private:
  static Connection& of(void* self) { return *static_cast<Connection*>(self); }
  static ngtcp2_callbacks callbacks(bool dials);
  void start_tls(bool dials);
  int make_id(ngtcp2_cid& id, uint8_t* reset_token);
  void on_stream_closed(int64_t stream);

  Port& port_;
  PortUser& user_;
  std::array<uint8_t, 32> token_secret_;
  crypto::TlsSession tls_;
  ngtcp2_crypto_conn_ref reference_{[](ngtcp2_crypto_conn_ref* own) { return of(own->user_data).get(); },
                                    this};
  ngtcp2_conn* connection_ = nullptr;
  ngtcp2_ccerr farewell_{};
  size_t closed_streams_ = 0;  // of the peer's, since it was last allowed more
};

}  // namespace shortpipe::relay::quic
