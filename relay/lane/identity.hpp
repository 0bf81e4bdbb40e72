#pragma once

#include <gnutls/gnutls.h>

#include <memory>
#include <optional>

#include "config/keys.hpp"

namespace shortpipe::relay {

// A node's key in a self-signed certificate, and its TLS settings. Peers look only at the key inside, so
// names and dates in the certificate mean nothing.
class Identity {
 public:
  explicit Identity(const config::PrivateKey& key);

  gnutls_certificate_credentials_t credentials() const { return credentials_.get(); }
  gnutls_priority_t priorities() const { return priorities_.get(); }

 private:
  std::shared_ptr<gnutls_certificate_credentials_st> credentials_;
  std::shared_ptr<gnutls_priority_st> priorities_;
};

std::optional<config::PublicKey> key_in_certificate(const gnutls_datum_t& certificate);

}  // namespace shortpipe::relay
