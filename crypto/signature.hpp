#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/keys.hpp"
#include "base/slice.hpp"

// Signatures and hashes, from libsodium. Every node checks every announcement, and GnuTLS takes several times
// as long over one.
namespace shortpipe::crypto {

using Digest = std::array<uint8_t, 32>;
using Signature = std::array<uint8_t, 64>;

PrivateKey generate_key();
PublicKey public_key_of(const PrivateKey& key);

// BLAKE2b of a list of byte strings. No other list, and no other purpose, has the same digest.
class Hasher {
 public:
  explicit Hasher(std::string_view purpose);
  ~Hasher();

  Hasher& add(ByteView bytes);
  Digest finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Signer {
 public:
  explicit Signer(const PrivateKey& key) : key_(key), public_key_(public_key_of(key)) {}

  const PublicKey& public_key() const { return public_key_; }
  Signature sign(const Digest& digest) const;

 private:
  PrivateKey key_;
  PublicKey public_key_;
};

// Which of the keys made the signature.
std::optional<PublicKey> find_signer(std::span<const PublicKey> keys, const Digest& digest,
                                     const Signature& signature);

// SipHash: labels that nobody without the secret can trace back, or make collide.
class Pseudonyms {
 public:
  Pseudonyms(const PrivateKey& secret, uint64_t salt);
  uint64_t of(ByteView bytes) const;

 private:
  Digest key_;
};

}  // namespace shortpipe::crypto
