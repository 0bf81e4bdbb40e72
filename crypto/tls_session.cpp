#include "crypto/tls_session.hpp"

#include <new>

namespace shortpipe::crypto {

TlsSession::TlsSession(Identity identity, Transport transport, Role role, KeyCheck is_welcome)
    : identity_(std::move(identity)), is_welcome_(std::move(is_welcome)) {
  const unsigned side = role == Role::kClient ? GNUTLS_CLIENT : GNUTLS_SERVER;
  if (gnutls_init(&session_, side | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) < 0) throw std::bad_alloc();
  gnutls_priority_set(session_, identity_.priorities(transport));
  gnutls_credentials_set(session_, GNUTLS_CRD_CERTIFICATE, identity_.credentials());
  if (role == Role::kServer) gnutls_certificate_server_set_request(session_, GNUTLS_CERT_REQUIRE);
  gnutls_handshake_set_timeout(session_, 0);

  // The session's other two pointers belong to the transports, and no session is ever stored.
  gnutls_db_set_ptr(session_, this);
  gnutls_session_set_verify_function(session_, [](gnutls_session_t session) {
    return static_cast<TlsSession*>(gnutls_db_get_ptr(session))->check_key();
  });
}

int TlsSession::check_key() {
  unsigned count = 0;
  const gnutls_datum_t* chain = gnutls_certificate_get_peers(session_, &count);
  const auto key = count > 0 ? key_in_certificate(chain[0]) : std::nullopt;
  refused_key_ = !key || !is_welcome_(*key);
  return refused_key_ ? GNUTLS_E_CERTIFICATE_ERROR : 0;
}

}  // namespace shortpipe::crypto
