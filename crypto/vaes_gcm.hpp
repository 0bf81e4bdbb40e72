#pragma once

#include <memory>

#include "base/slice.hpp"

namespace shortpipe::crypto {

// AES-128-GCM under one key, from intel-ipsec-mb, which uses the processor's vector AES instructions.
class VaesGcm {
 public:
  static constexpr size_t kKeySize = 16;
  static constexpr size_t kNonceSize = 12;
  static constexpr size_t kTagSize = 16;
  using Key = std::span<const uint8_t, kKeySize>;
  using Nonce = std::span<const uint8_t, kNonceSize>;

  // Null if the processor lacks the instructions, or the build lacks the library.
  static std::unique_ptr<VaesGcm> make(Key key);
  virtual ~VaesGcm() = default;

  virtual bool has_key(Key key) const = 0;
  // Writes the parts' ciphertext, and then the tag.
  virtual void seal(Nonce nonce, ByteView header, std::span<const ByteView> parts, uint8_t* sealed) const = 0;
  // `sealed` ends in the tag. If that is wrong, this returns false, and what it wrote must not be used.
  virtual bool open(Nonce nonce, ByteView header, ByteView sealed, uint8_t* plain) const = 0;
};

}  // namespace shortpipe::crypto
