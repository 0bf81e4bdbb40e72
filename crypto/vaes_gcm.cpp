#include "crypto/vaes_gcm.hpp"

#ifndef SHORTPIPE_HAS_IPSEC_MB

std::unique_ptr<shortpipe::crypto::VaesGcm> shortpipe::crypto::VaesGcm::make(Key /*key*/) { return nullptr; }

#else

#include <gnutls/gnutls.h>
#include <intel-ipsec-mb.h>

#include <algorithm>
#include <array>

namespace shortpipe::crypto {
namespace {

using Library = std::unique_ptr<IMB_MGR, decltype(&free_mb_mgr)>;

// Without these instructions it is no faster than GnuTLS.
Library start_library() {
  constexpr uint64_t kNeeded = IMB_FEATURE_VAES | IMB_FEATURE_VPCLMULQDQ;
  Library library((imb_get_feature_flags() & kNeeded) == kNeeded ? alloc_mb_mgr(0) : nullptr, free_mb_mgr);
  if (library) init_mb_mgr_auto(library.get(), nullptr);
  if (library && imb_get_errno(library.get()) != 0) library.reset();
  return library;
}

class LibraryGcm final : public VaesGcm {
 public:
  LibraryGcm(const IMB_MGR& library, Key key) : library_(&library) {
    std::ranges::copy(key, key_.begin());
    IMB_AES128_GCM_PRE(library_, key_.data(), &schedule_);
  }
  ~LibraryGcm() override {
    gnutls_memset(key_.data(), 0, key_.size());
    gnutls_memset(&schedule_, 0, sizeof schedule_);
  }

  bool has_key(Key key) const override { return gnutls_memcmp(key.data(), key_.data(), kKeySize) == 0; }

  void seal(Nonce nonce, ByteView header, std::span<const ByteView> parts, uint8_t* sealed) const override {
    gcm_context_data state;
    if (parts.size() == 1) {
      const ByteView plain = parts.front();
      IMB_AES128_GCM_ENC(library_, &schedule_, &state, sealed, plain.data(), plain.size(), nonce.data(),
                         header.data(), header.size(), sealed + plain.size(), kTagSize);
      return;
    }
    IMB_AES128_GCM_INIT(library_, &schedule_, &state, nonce.data(), header.data(), header.size());
    for (const ByteView part : parts) {
      IMB_AES128_GCM_ENC_UPDATE(library_, &schedule_, &state, sealed, part.data(), part.size());
      sealed += part.size();
    }
    IMB_AES128_GCM_ENC_FINALIZE(library_, &schedule_, &state, sealed, kTagSize);
  }

  bool open(Nonce nonce, ByteView header, ByteView sealed, uint8_t* plain) const override {
    const ByteView claimed = sealed.last(kTagSize);
    // The library leaves the tag alone if it refuses its arguments, so it starts as one that cannot match.
    std::array<uint8_t, kTagSize> tag{static_cast<uint8_t>(~claimed[0])};
    gcm_context_data state;
    IMB_AES128_GCM_DEC(library_, &schedule_, &state, plain, sealed.data(), sealed.size() - kTagSize,
                       nonce.data(), header.data(), header.size(), tag.data(), kTagSize);
    return gnutls_memcmp(tag.data(), claimed.data(), kTagSize) == 0;
  }

 private:
  // The header asks for this alignment only under a macro of the library's own build.
  alignas(64) gcm_key_data schedule_{};
  const IMB_MGR* library_;
  std::array<uint8_t, kKeySize> key_{};
};

}  // namespace

std::unique_ptr<VaesGcm> VaesGcm::make(Key key) {
  static const Library library = start_library();
  return library ? std::make_unique<LibraryGcm>(*library, key) : nullptr;
}

}  // namespace shortpipe::crypto

#endif
