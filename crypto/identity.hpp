#pragma once

#include <gnutls/gnutls.h>

#include <memory>
#include <optional>

#include "base/keys.hpp"
#include "base/transport.hpp"

namespace shortpipe::crypto {

// A node's key in a self-signed certificate, and its TLS settings. Peers look only at the key inside, so
// names and dates in the certificate mean nothing.
class Identity {
 public:
  explicit Identity(const PrivateKey& key);

  gnutls_certificate_credentials_t credentials() const { return credentials_.get(); }
  gnutls_priority_t priorities(Transport transport) const {
    return (transport == Transport::kTcp ? tcp_priorities_ : quic_priorities_).get();
  }
  // For QUIC's tokens. It follows from the key, so a restarted node can reset its old connections.
  const std::array<uint8_t, 32>& token_secret() const { return token_secret_; }

 private:
  std::shared_ptr<gnutls_certificate_credentials_st> credentials_;
  std::shared_ptr<gnutls_priority_st> tcp_priorities_;
  std::shared_ptr<gnutls_priority_st> quic_priorities_;
  std::array<uint8_t, 32> token_secret_{};
};

std::optional<PublicKey> key_in_certificate(const gnutls_datum_t& certificate);

}  // namespace shortpipe::crypto
