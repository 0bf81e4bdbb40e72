#include "crypto/tls.hpp"

#include <algorithm>
#include <cerrno>
#include <stdexcept>

namespace shortpipe::crypto {

Tls::Tls(const Identity& identity, TlsSession::Role role, TlsSession::KeyCheck is_welcome)
    : session_(identity, Transport::kTcp, role, std::move(is_welcome)) {
  gnutls_transport_set_ptr(session_.get(), this);
  gnutls_transport_set_pull_function(session_.get(), [](void* self, void* into, size_t size) -> ssize_t {
    Tls& tls = *static_cast<Tls*>(self);
    if (tls.input_.empty()) {
      gnutls_transport_set_errno(tls.session_.get(), EAGAIN);
      return -1;
    }
    size = std::min(size, tls.input_.size());
    std::copy_n(tls.input_.data(), size, static_cast<uint8_t*>(into));
    tls.input_ = tls.input_.subspan(size);
    return static_cast<ssize_t>(size);
  });
  gnutls_transport_set_push_function(session_.get(), [](void* self, const void* data, size_t size) {
    std::vector<uint8_t>& output = static_cast<Tls*>(self)->output_;
    output.insert(output.end(), static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + size);
    return static_cast<ssize_t>(size);
  });
}

void Tls::decrypt(ByteView ciphertext, const std::function<bool(ByteView)>& take) {
  input_ = ciphertext;
  for (bool wanted = true; wanted && !failed();) {
    gnutls_packet_t record = nullptr;
    const int result = established_ ? receive(record) : gnutls_handshake(session_.get());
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

int Tls::receive(gnutls_packet_t& record) {
  const RecordKeys::InUse keys(keys_);
  return static_cast<int>(gnutls_record_recv_packet(session_.get(), &record));
}

void Tls::encrypt(ByteView plaintext) {
  const RecordKeys::InUse keys(keys_);
  while (!plaintext.empty() && !failed()) {
    const ssize_t sent = gnutls_record_send(session_.get(), plaintext.data(), plaintext.size());
    if (sent < 0) return fail(static_cast<int>(sent));
    plaintext = plaintext.subspan(static_cast<size_t>(sent));
  }
}

void Tls::export_secret(std::string_view label, ByteView context, Space secret) const {
  const int result = gnutls_prf_rfc5705(session_.get(), label.size(), label.data(), context.size(),
                                        reinterpret_cast<const char*>(context.data()), secret.size(),
                                        reinterpret_cast<char*>(secret.data()));
  if (result < 0) throw std::runtime_error(std::string("export a TLS secret: ") + gnutls_strerror(result));
}

void Tls::fail(int error) {
  error_ = error;
  gnutls_alert_send_appropriate(session_.get(), error);
}

std::string Tls::error() const {
  if (refused_key()) return TlsSession::kWrongKey;
  if (error_ == GNUTLS_E_FATAL_ALERT_RECEIVED &&
      gnutls_alert_get(session_.get()) == GNUTLS_A_BAD_CERTIFICATE) {
    return TlsSession::kOwnKeyRefused;
  }
  return std::string("TLS: ") + gnutls_strerror(error_);
}

}  // namespace shortpipe::crypto
