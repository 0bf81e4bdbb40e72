#pragma once

#include <gnutls/gnutls.h>

#include "crypto/vaes_gcm.hpp"

// GnuTLS has no AES-GCM for VAES, and since 3.7 no way to register one. But its record layer and ngtcp2 both
// reach the cipher through the public gnutls_aead_cipher_* functions. So this program defines those itself.
// A call whose key is known goes to VaesGcm, and any other goes on to GnuTLS.
//
// QUIC's keys pass through gnutls_aead_cipher_init. Those of TLS records do not, and RecordKeys finds them.
namespace shortpipe::crypto {

// The keys of one TLS 1.3 session's records.
class RecordKeys {
 public:
  enum Direction { kWriting, kReading };

  // Held around a call into GnuTLS for that session.
  class InUse {
   public:
    explicit InUse(RecordKeys& keys);
    InUse(const InUse&) = delete;
    ~InUse();
  };

  explicit RecordKeys(gnutls_session_t session) : session_(session) {}

  // Null unless the nonce is that of the session's next record, which shows that its key is meant too.
  const VaesGcm* find(Direction direction, VaesGcm::Nonce nonce);

 private:
  gnutls_session_t session_;
  std::unique_ptr<VaesGcm> writing_;
  std::unique_ptr<VaesGcm> reading_;
};

// How many records and packets VaesGcm has sealed or opened on this thread.
uint64_t fast_cipher_calls();

}  // namespace shortpipe::crypto
