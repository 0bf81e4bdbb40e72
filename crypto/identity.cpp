#include "crypto/identity.hpp"

#include <fmt/core.h>
#include <gnutls/abstract.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>

#include <algorithm>
#include <stdexcept>

#include "crypto/signature.hpp"

namespace shortpipe::crypto {
namespace {

constexpr const char* kPriorities =
    "NONE:+VERS-TLS1.3:+AES-128-GCM:+CHACHA20-POLY1305:+AEAD:+GROUP-X25519:+SIGN-EDDSA-ED25519:+CTYPE-X509";

void require(int result) {
  if (result < 0) throw std::runtime_error(fmt::format("set up TLS: {}", gnutls_strerror(result)));
}

template <class Object>
std::shared_ptr<Object> make(int (*create)(Object**), void (*destroy)(Object*)) {
  Object* object = nullptr;
  require(create(&object));
  return {object, destroy};
}

std::shared_ptr<gnutls_priority_st> parse_priorities(const std::string& text) {
  gnutls_priority_t parsed = nullptr;
  require(gnutls_priority_init(&parsed, text.c_str(), nullptr));
  return {parsed, gnutls_priority_deinit};
}

}  // namespace

Identity::Identity(const PrivateKey& key)
    : credentials_(make(gnutls_certificate_allocate_credentials, gnutls_certificate_free_credentials)),
      tcp_priorities_(parse_priorities(kPriorities)),
      quic_priorities_(parse_priorities(std::string(kPriorities) + ":%DISABLE_TLS13_COMPAT_MODE")) {
  PrivateKey secret = key;
  PublicKey open = public_key_of(key);
  const gnutls_datum_t seed{secret.seed.data(), sizeof secret.seed};
  const gnutls_datum_t point{open.bytes.data(), sizeof open.bytes};
  const auto signer = make(gnutls_x509_privkey_init, gnutls_x509_privkey_deinit);
  require(gnutls_x509_privkey_import_ecc_raw(signer.get(), GNUTLS_ECC_CURVE_ED25519, &point, nullptr, &seed));

  const auto owner = make(gnutls_x509_crt_init, gnutls_x509_crt_deinit);
  gnutls_x509_crt_t certificate = owner.get();
  const uint8_t serial = 1;
  require(gnutls_x509_crt_set_version(certificate, 3));
  require(gnutls_x509_crt_set_serial(certificate, &serial, sizeof serial));
  require(gnutls_x509_crt_set_dn(certificate, "CN=shortpipe", nullptr));
  require(gnutls_x509_crt_set_activation_time(certificate, 0));
  require(gnutls_x509_crt_set_expiration_time(certificate, GNUTLS_X509_NO_WELL_DEFINED_EXPIRATION));
  require(gnutls_x509_crt_set_key(certificate, signer.get()));
  require(gnutls_x509_crt_sign2(certificate, certificate, signer.get(), GNUTLS_DIG_SHA512, 0));
  require(gnutls_certificate_set_x509_key(credentials(), &certificate, 1, signer.get()));

  const std::string_view purpose = "shortpipe QUIC tokens";
  require(gnutls_hmac_fast(GNUTLS_MAC_SHA256, seed.data, seed.size, purpose.data(), purpose.size(),
                           token_secret_.data()));
}

std::optional<PublicKey> key_in_certificate(const gnutls_datum_t& certificate) {
  const auto key = make(gnutls_pubkey_init, gnutls_pubkey_deinit);
  gnutls_ecc_curve_t curve{};
  gnutls_datum_t point{};
  if (gnutls_pubkey_import_x509_raw(key.get(), &certificate, GNUTLS_X509_FMT_DER, 0) < 0 ||
      gnutls_pubkey_export_ecc_raw(key.get(), &curve, &point, nullptr) < 0) {
    return std::nullopt;
  }
  const std::unique_ptr<uint8_t, gnutls_free_function> bytes(point.data, gnutls_free);
  PublicKey found;
  if (curve != GNUTLS_ECC_CURVE_ED25519 || point.size != found.bytes.size()) return std::nullopt;
  std::copy_n(bytes.get(), point.size, found.bytes.begin());
  return found;
}

}  // namespace shortpipe::crypto
