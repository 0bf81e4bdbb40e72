#include "crypto/signature.hpp"

#include <sodium.h>

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <stdexcept>

namespace shortpipe::crypto {
namespace {

// It also picks the fastest code for this processor.
void start_library() {
  static const int result = sodium_init();
  if (result < 0) throw std::runtime_error("cannot start libsodium");
}

// The seed, and then the public key.
struct KeyPair : std::array<uint8_t, crypto_sign_SECRETKEYBYTES> {
  ~KeyPair() { sodium_memzero(data(), size()); }
};

std::array<uint8_t, 8> bytes_of(uint64_t number) {
  return std::bit_cast<std::array<uint8_t, 8>>(boost::endian::native_to_big(number));
}

}  // namespace

PrivateKey generate_key() {
  start_library();
  PrivateKey key;
  randombytes_buf(key.seed.data(), key.seed.size());
  return key;
}

PublicKey public_key_of(const PrivateKey& key) {
  start_library();
  PublicKey derived;
  KeyPair pair{};
  crypto_sign_seed_keypair(derived.bytes.data(), pair.data(), key.seed.data());
  return derived;
}

struct Hasher::State : crypto_generichash_state {};

Hasher::Hasher(std::string_view purpose) : state_(std::make_unique<State>()) {
  start_library();
  crypto_generichash_init(state_.get(), nullptr, 0, sizeof(Digest));
  add({reinterpret_cast<const uint8_t*>(purpose.data()), purpose.size()});
}

Hasher::~Hasher() = default;

Hasher& Hasher::add(ByteView bytes) {
  const auto size = bytes_of(bytes.size());
  crypto_generichash_update(state_.get(), size.data(), size.size());
  crypto_generichash_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest Hasher::finish() {
  Digest digest;
  crypto_generichash_final(state_.get(), digest.data(), digest.size());
  return digest;
}

// TLS signs with the same key, but never a message as short as a digest.
Signature Signer::sign(const Digest& digest) const {
  KeyPair pair{};
  std::ranges::copy(public_key_.bytes, std::ranges::copy(key_.seed, pair.begin()).out);
  Signature signature;
  crypto_sign_detached(signature.data(), nullptr, digest.data(), digest.size(), pair.data());
  return signature;
}

std::optional<PublicKey> find_signer(std::span<const PublicKey> keys, const Digest& digest,
                                     const Signature& signature) {
  const auto signer = std::ranges::find_if(keys, [&](const PublicKey& key) {
    return crypto_sign_verify_detached(signature.data(), digest.data(), digest.size(), key.bytes.data()) == 0;
  });
  return signer != keys.end() ? std::optional(*signer) : std::nullopt;
}

Pseudonyms::Pseudonyms(const PrivateKey& secret, uint64_t salt)
    : key_(Hasher("shortpipe pseudonyms").add(secret.seed).add(bytes_of(salt)).finish()) {}

uint64_t Pseudonyms::of(ByteView bytes) const {
  std::array<uint8_t, crypto_shorthash_BYTES> label{};
  crypto_shorthash(label.data(), bytes.data(), bytes.size(), key_.data());
  return boost::endian::load_big_u64(label.data());
}

}  // namespace shortpipe::crypto
