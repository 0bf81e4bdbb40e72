#include "crypto/fast_cipher.hpp"

#include <dlfcn.h>
#include <gnutls/crypto.h>

#include <array>
#include <unordered_map>

namespace shortpipe::crypto {
namespace {

// A lane lives on one thread.
thread_local RecordKeys* keys_in_use = nullptr;
thread_local std::unordered_map<gnutls_aead_cipher_hd_t, std::unique_ptr<VaesGcm>> keys_by_handle;
thread_local uint64_t calls = 0;

ByteView view_of(const void* bytes, size_t size) { return {static_cast<const uint8_t*>(bytes), size}; }
ByteView view_of(const giovec_t& part) { return view_of(part.iov_base, part.iov_len); }
VaesGcm::Nonce nonce_at(const void* bytes) {
  return view_of(bytes, VaesGcm::kNonceSize).first<VaesGcm::kNonceSize>();
}
VaesGcm::Key key_in(const gnutls_datum_t& key) {
  return view_of(key.data, key.size).first<VaesGcm::kKeySize>();
}

// An administrator who turns FIPS mode on wants the certified code.
bool can_replace(gnutls_cipher_algorithm_t cipher) {
  static const bool is_allowed = gnutls_fips140_mode_enabled() == 0;
  return is_allowed && cipher == GNUTLS_CIPHER_AES_128_GCM;
}

const VaesGcm* find_cipher(gnutls_aead_cipher_hd_t handle, RecordKeys::Direction direction, const void* nonce,
                           size_t nonce_size, size_t tag_size) {
  if (nonce_size != VaesGcm::kNonceSize || tag_size != VaesGcm::kTagSize) return nullptr;
  if (keys_in_use != nullptr) return keys_in_use->find(direction, nonce_at(nonce));
  const auto found = keys_by_handle.find(handle);
  return found != keys_by_handle.end() ? found->second.get() : nullptr;
}

bool try_to_seal(const VaesGcm* cipher, const void* nonce, ByteView header, std::span<const ByteView> parts,
                 void* sealed, size_t& room) {
  size_t size = VaesGcm::kTagSize;
  for (const ByteView part : parts) size += part.size();
  if (cipher == nullptr || size > room) return false;
  cipher->seal(nonce_at(nonce), header, parts, static_cast<uint8_t*>(sealed));
  room = size;
  ++calls;
  return true;
}

// GnuTLS's own function of that name.
template <auto kOwn>
auto original(const char* name) {
  static const auto function = reinterpret_cast<decltype(kOwn)>(dlsym(RTLD_NEXT, name));
  return function;
}

}  // namespace

RecordKeys::InUse::InUse(RecordKeys& keys) { keys_in_use = &keys; }
RecordKeys::InUse::~InUse() { keys_in_use = nullptr; }

const VaesGcm* RecordKeys::find(Direction direction, VaesGcm::Nonce nonce) {
  gnutls_datum_t iv{};
  gnutls_datum_t key{};
  std::array<uint8_t, VaesGcm::kNonceSize> expected{};  // the sequence number, and then XORed with the IV
  if (!can_replace(gnutls_cipher_get(session_)) ||
      gnutls_record_get_state(session_, direction, nullptr, &iv, &key, &expected[expected.size() - 8]) < 0 ||
      iv.size != expected.size() || key.size != VaesGcm::kKeySize)
    return nullptr;
  for (size_t at = 0; at < expected.size(); ++at) expected[at] ^= iv.data[at];
  if (gnutls_memcmp(expected.data(), nonce.data(), nonce.size()) != 0) return nullptr;

  // Either end may update its key at any time.
  std::unique_ptr<VaesGcm>& cipher = direction == kReading ? reading_ : writing_;
  if (!cipher || !cipher->has_key(key_in(key))) cipher = VaesGcm::make(key_in(key));
  return cipher.get();
}

uint64_t fast_cipher_calls() { return calls; }

}  // namespace shortpipe::crypto

using namespace shortpipe;
using namespace shortpipe::crypto;

int gnutls_aead_cipher_init(gnutls_aead_cipher_hd_t* handle, gnutls_cipher_algorithm_t cipher,
                            const gnutls_datum_t* key) {
  const int result = original<gnutls_aead_cipher_init>(__func__)(handle, cipher, key);
  if (result == 0 && can_replace(cipher) && key->size == VaesGcm::kKeySize)
    keys_by_handle[*handle] = VaesGcm::make(key_in(*key));
  return result;
}

int gnutls_aead_cipher_set_key(gnutls_aead_cipher_hd_t handle, const gnutls_datum_t* key) {
  keys_by_handle.erase(handle);
  return original<gnutls_aead_cipher_set_key>(__func__)(handle, key);
}

void gnutls_aead_cipher_deinit(gnutls_aead_cipher_hd_t handle) {
  keys_by_handle.erase(handle);
  original<gnutls_aead_cipher_deinit>(__func__)(handle);
}

int gnutls_aead_cipher_encrypt(gnutls_aead_cipher_hd_t handle, const void* nonce, size_t nonce_len,
                               const void* auth, size_t auth_len, size_t tag_size, const void* ptext,
                               size_t ptext_len, void* ctext, size_t* ctext_len) {
  if (try_to_seal(find_cipher(handle, RecordKeys::kWriting, nonce, nonce_len, tag_size), nonce,
                  view_of(auth, auth_len), std::array{view_of(ptext, ptext_len)}, ctext, *ctext_len))
    return 0;
  return original<gnutls_aead_cipher_encrypt>(__func__)(handle, nonce, nonce_len, auth, auth_len, tag_size,
                                                        ptext, ptext_len, ctext, ctext_len);
}

int gnutls_aead_cipher_encryptv(gnutls_aead_cipher_hd_t handle, const void* nonce, size_t nonce_len,
                                const giovec_t* auth_iov, int auth_iovcnt, size_t tag_size,
                                const giovec_t* iov, int iovcnt, void* ctext, size_t* ctext_len) {
  // A record has a header, and two parts: its content and its type.
  if (auth_iovcnt == 1 && iovcnt == 2 &&
      try_to_seal(find_cipher(handle, RecordKeys::kWriting, nonce, nonce_len, tag_size), nonce,
                  view_of(auth_iov[0]), std::array{view_of(iov[0]), view_of(iov[1])}, ctext, *ctext_len))
    return 0;
  return original<gnutls_aead_cipher_encryptv>(__func__)(handle, nonce, nonce_len, auth_iov, auth_iovcnt,
                                                         tag_size, iov, iovcnt, ctext, ctext_len);
}

int gnutls_aead_cipher_decrypt(gnutls_aead_cipher_hd_t handle, const void* nonce, size_t nonce_len,
                               const void* auth, size_t auth_len, size_t tag_size, const void* ctext,
                               size_t ctext_len, void* ptext, size_t* ptext_len) {
  const VaesGcm* cipher = find_cipher(handle, RecordKeys::kReading, nonce, nonce_len, tag_size);
  if (cipher == nullptr || ctext_len < tag_size || ctext_len - tag_size > *ptext_len) {
    return original<gnutls_aead_cipher_decrypt>(__func__)(handle, nonce, nonce_len, auth, auth_len, tag_size,
                                                          ctext, ctext_len, ptext, ptext_len);
  }
  ++calls;
  if (!cipher->open(nonce_at(nonce), view_of(auth, auth_len), view_of(ctext, ctext_len),
                    static_cast<uint8_t*>(ptext)))
    return GNUTLS_E_DECRYPTION_FAILED;
  *ptext_len = ctext_len - tag_size;
  return 0;
}
