#include "relay/lane/tls.hpp"

#include <algorithm>
#include <cerrno>
#include <new>

namespace shortpipe::relay {

Tls::Tls(const Identity& identity, Role role, KeyCheck is_welcome) : is_welcome_(std::move(is_welcome)) {
  const unsigned side = role == Role::kClient ? GNUTLS_CLIENT : GNUTLS_SERVER;
  if (gnutls_init(&session_, side | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) < 0) throw std::bad_alloc();
  gnutls_priority_set(session_, identity.priorities());
  gnutls_credentials_set(session_, GNUTLS_CRD_CERTIFICATE, identity.credentials());
  if (role == Role::kServer) gnutls_certificate_server_set_request(session_, GNUTLS_CERT_REQUIRE);
  gnutls_handshake_set_timeout(session_, 0);

  gnutls_transport_set_ptr(session_, this);
  gnutls_session_set_verify_function(session_, [](gnutls_session_t session) {
    return static_cast<Tls*>(gnutls_transport_get_ptr(session))->check_key();
  });
  gnutls_transport_set_pull_function(session_, [](void* self, void* into, size_t size) -> ssize_t {
    Tls& tls = *static_cast<Tls*>(self);
    if (tls.input_.empty()) {
      gnutls_transport_set_errno(tls.session_, EAGAIN);
      return -1;
    }
    size = std::min(size, tls.input_.size());
    std::copy_n(tls.input_.data(), size, static_cast<uint8_t*>(into));
    tls.input_ = tls.input_.subspan(size);
    return static_cast<ssize_t>(size);
  });
  gnutls_transport_set_push_function(session_, [](void* self, const void* data, size_t size) {
    std::vector<uint8_t>& output = static_cast<Tls*>(self)->output_;
    output.insert(output.end(), static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + size);
    return static_cast<ssize_t>(size);
  });
}

Tls::~Tls() { gnutls_deinit(session_); }

int Tls::check_key() {
  unsigned count = 0;
  const gnutls_datum_t* chain = gnutls_certificate_get_peers(session_, &count);
  const auto key = count > 0 ? key_in_certificate(chain[0]) : std::nullopt;
  refused_key_ = !key || !is_welcome_(*key);
  return refused_key_ ? GNUTLS_E_CERTIFICATE_ERROR : 0;
}

void Tls::decrypt(ByteView ciphertext, const std::function<bool(ByteView)>& take) {
  input_ = ciphertext;
  for (bool wanted = true; wanted && !failed();) {
    gnutls_packet_t record = nullptr;
    const auto result = static_cast<int>(established_ ? gnutls_record_recv_packet(session_, &record)
                                                      : gnutls_handshake(session_));
    if (result > 0) {
      gnutls_datum_t plaintext{};
      gnutls_packet_get(record, &plaintext, nullptr);
      wanted = take({plaintext.data, plaintext.size});
      gnutls_packet_deinit(record);
    } else if (result == GNUTLS_E_AGAIN) {
      // It also says this after a message of its own, such as a key update.
      wanted = !input_.empty();
    } else if (result == 0 && !established_) {
      established_ = true;
    } else {
      fail(result == 0 ? GNUTLS_E_SESSION_EOF : result);
    }
  }
  input_ = {};
}

void Tls::encrypt(ByteView plaintext) {
  while (!plaintext.empty() && !failed()) {
    const ssize_t sent = gnutls_record_send(session_, plaintext.data(), plaintext.size());
    if (sent < 0) return fail(static_cast<int>(sent));
    plaintext = plaintext.subspan(static_cast<size_t>(sent));
  }
}

void Tls::fail(int error) {
  error_ = error;
  gnutls_alert_send_appropriate(session_, error);
}

std::string Tls::error() const {
  if (refused_key_) return "its key is not the one in the network file";
  if (error_ == GNUTLS_E_FATAL_ALERT_RECEIVED && gnutls_alert_get(session_) == GNUTLS_A_BAD_CERTIFICATE) {
    return "it does not accept this node's key";
  }
  return std::string("TLS: ") + gnutls_strerror(error_);
}

}  // namespace shortpipe::relay
