#pragma once

#include <array>
#include <cstring>
#include <memory>

#include "base/slice.hpp"

struct api_aead_cipher_hd_st;

namespace shortpipe::crypto {

// Key material that leaves no copy behind.
template <class Secret>
struct Erased : Secret {
  ~Erased() { explicit_bzero(this->data(), this->size()); }
};

// AES-128-GCM for one direction of a session. Its nonces are made as in TLS 1.3, from an IV and a count.
class Cipher {
 public:
  static constexpr size_t kKeySize = 16;
  static constexpr size_t kNonceSize = 12;
  static constexpr size_t kSecretSize = kKeySize + kNonceSize;
  static constexpr size_t kTagSize = 16;

  explicit Cipher(std::span<const uint8_t, kSecretSize> key_and_iv);

  // `sealed` has room for the text and the tag. No number may be used twice.
  void seal(uint32_t number, ByteView header, ByteView plain, Space sealed) const;
  // If this returns false, what it wrote must not be used.
  bool open(uint32_t number, ByteView header, ByteView sealed, Space plain) const;

 private:
  using Nonce = std::array<uint8_t, kNonceSize>;
  Nonce nonce_of(uint32_t number) const;

  std::unique_ptr<api_aead_cipher_hd_st, void (*)(api_aead_cipher_hd_st*)> handle_;
  Nonce iv_{};
};

}  // namespace shortpipe::crypto
