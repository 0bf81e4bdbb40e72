#pragma once

#include <functional>

#include "base/transport.hpp"
#include "crypto/identity.hpp"

namespace shortpipe::crypto {

// A GnuTLS session that shows this node's key, and accepts a peer only for the key that it shows.
class TlsSession {
 public:
  enum class Role { kClient, kServer };
  using KeyCheck = std::function<bool(const PublicKey&)>;

  static constexpr const char* kWrongKey = "its key is not the one in the network file";
  static constexpr const char* kOwnKeyRefused = "it does not accept this node's key";

  TlsSession(Identity identity, Transport transport, Role role, KeyCheck is_welcome);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession() { gnutls_deinit(session_); }

  gnutls_session_t get() const { return session_; }
  bool refused_key() const { return refused_key_; }

 private:
  int check_key();

  Identity identity_;  // a copy, which a reload leaves alone
  gnutls_session_t session_ = nullptr;
  KeyCheck is_welcome_;
  bool refused_key_ = false;
};

}  // namespace shortpipe::crypto
