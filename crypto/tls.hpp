#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/slice.hpp"
#include "crypto/fast_cipher.hpp"
#include "crypto/tls_session.hpp"

namespace shortpipe::crypto {

// One TLS 1.3 session between buffers. With no socket of its own, many records share one system call.
class Tls {
 public:
  Tls(const Identity& identity, TlsSession::Role role, TlsSession::KeyCheck is_welcome);

  // Uses up all of `ciphertext`, unless the session fails or `take` returns false.
  void decrypt(ByteView ciphertext, const std::function<bool(ByteView)>& take);
  void encrypt(ByteView plaintext);
  // Waits for the socket. The caller removes what it has written.
  std::vector<uint8_t>& output() { return output_; }

  bool established() const { return established_; }
  bool failed() const { return error_ != 0; }
  bool refused_key() const { return session_.refused_key(); }
  std::string error() const;
  // Once it is established: keying material that only its two ends can derive, as in RFC 5705.
  void export_secret(std::string_view label, ByteView context, Space secret) const;

 private:
  int receive(gnutls_packet_t& record);
  void fail(int error);

  TlsSession session_;
  RecordKeys keys_{session_.get()};
  ByteView input_;
  std::vector<uint8_t> output_;
  bool established_ = false;
  int error_ = 0;
};

}  // namespace shortpipe::crypto
