#include "crypto/cipher.hpp"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include <algorithm>
#include <new>
#include <stdexcept>

namespace shortpipe::crypto {

// These calls reach VaesGcm where there is one; see fast_cipher.hpp.
Cipher::Cipher(std::span<const uint8_t, kSecretSize> key_and_iv)
    : handle_(nullptr, gnutls_aead_cipher_deinit) {
  const gnutls_datum_t key{const_cast<uint8_t*>(key_and_iv.data()), kKeySize};
  gnutls_aead_cipher_hd_t handle = nullptr;
  if (gnutls_aead_cipher_init(&handle, GNUTLS_CIPHER_AES_128_GCM, &key) < 0) throw std::bad_alloc();
  handle_.reset(handle);
  std::ranges::copy(key_and_iv.last<kNonceSize>(), iv_.begin());
}

Cipher::Nonce Cipher::nonce_of(uint32_t number) const {
  Nonce nonce = iv_;
  for (size_t at = kNonceSize; number != 0; number >>= 8) nonce[--at] ^= static_cast<uint8_t>(number);
  return nonce;
}

void Cipher::seal(uint32_t number, ByteView header, ByteView plain, Space sealed) const {
  size_t size = sealed.size();
  if (gnutls_aead_cipher_encrypt(handle_.get(), nonce_of(number).data(), kNonceSize, header.data(),
                                 header.size(), kTagSize, plain.data(), plain.size(), sealed.data(),
                                 &size) < 0)
    throw std::logic_error("no room to seal a frame");
}

bool Cipher::open(uint32_t number, ByteView header, ByteView sealed, Space plain) const {
  size_t size = plain.size();
  return gnutls_aead_cipher_decrypt(handle_.get(), nonce_of(number).data(), kNonceSize, header.data(),
                                    header.size(), kTagSize, sealed.data(), sealed.size(), plain.data(),
                                    &size) == 0;
}

}  // namespace shortpipe::crypto
