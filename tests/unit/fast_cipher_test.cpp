#include "crypto/fast_cipher.hpp"

#include <gnutls/crypto.h>
#include <gtest/gtest.h>

#include <random>

#include "crypto/tls.hpp"

// On a processor without VAES these still pass, with GnuTLS at both ends.
namespace shortpipe::crypto {
namespace {

using Buffer = std::vector<uint8_t>;

Buffer noise(size_t size) {
  std::minstd_rand random(size + 1);
  Buffer bytes(size);
  for (uint8_t& byte : bytes) byte = random() >> 8;
  return bytes;
}

bool has_vaes() { return VaesGcm::make(std::array<uint8_t, VaesGcm::kKeySize>{}) != nullptr; }

// The calls that ngtcp2 makes for each packet.
class PacketCipher : public ::testing::Test {
 protected:
  PacketCipher() {
    const gnutls_datum_t key{key_.data(), VaesGcm::kKeySize};
    gnutls_aead_cipher_init(&handle_, GNUTLS_CIPHER_AES_128_GCM, &key);
  }
  ~PacketCipher() override { gnutls_aead_cipher_deinit(handle_); }

  // In place.
  Buffer seal(Buffer bytes) {
    const size_t plain = bytes.size();
    size_t size = plain + VaesGcm::kTagSize;
    bytes.resize(size);
    EXPECT_EQ(
        gnutls_aead_cipher_encrypt(handle_, nonce_.data(), nonce_.size(), header_.data(), header_.size(),
                                   VaesGcm::kTagSize, bytes.data(), plain, bytes.data(), &size),
        0);
    bytes.resize(size);
    return bytes;
  }

  std::optional<Buffer> open(const Buffer& sealed) {
    Buffer plain(sealed.size());
    size_t size = plain.size();
    if (gnutls_aead_cipher_decrypt(handle_, nonce_.data(), nonce_.size(), header_.data(), header_.size(),
                                   VaesGcm::kTagSize, sealed.data(), sealed.size(), plain.data(), &size) != 0)
      return std::nullopt;
    plain.resize(size);
    return plain;
  }

  // By a function that is GnuTLS's own.
  Buffer seal_with_gnutls(Buffer bytes) {
    const giovec_t header{header_.data(), header_.size()};
    const giovec_t plain{bytes.data(), bytes.size()};
    Buffer tag(VaesGcm::kTagSize);
    size_t size = tag.size();
    EXPECT_EQ(gnutls_aead_cipher_encryptv2(handle_, nonce_.data(), nonce_.size(), &header, 1, &plain, 1,
                                           tag.data(), &size),
              0);
    bytes.insert(bytes.end(), tag.begin(), tag.end());
    return bytes;
  }

  Buffer key_ = noise(VaesGcm::kKeySize);
  Buffer nonce_ = noise(VaesGcm::kNonceSize);
  Buffer header_ = noise(13);
  gnutls_aead_cipher_hd_t handle_ = nullptr;
};

TEST_F(PacketCipher, AgreesWithGnuTlsAtEverySize) {
  const uint64_t before = fast_cipher_calls();
  for (size_t size = 0; size < 1500; ++size) {
    const Buffer sealed = seal_with_gnutls(noise(size));
    ASSERT_EQ(seal(noise(size)), sealed);
    ASSERT_EQ(open(sealed), noise(size));
  }
  EXPECT_EQ(fast_cipher_calls() - before, has_vaes() ? 3000 : 0);
}

TEST_F(PacketCipher, RefusesAnyFlippedBitAndAnyCut) {
  Buffer sealed = seal(noise(100));
  for (Buffer* part : {&sealed, &nonce_, &header_}) {
    for (size_t bit = 0; bit < 8 * part->size(); ++bit) {
      (*part)[bit / 8] ^= 1 << bit % 8;
      EXPECT_FALSE(open(sealed));
      (*part)[bit / 8] ^= 1 << bit % 8;
    }
  }
  EXPECT_TRUE(open(sealed));
  for (sealed.pop_back(); !sealed.empty(); sealed.pop_back()) EXPECT_FALSE(open(sealed));
}

TEST_F(PacketCipher, FollowsAChangeOfKey) {
  ++key_[0];
  const gnutls_datum_t key{key_.data(), VaesGcm::kKeySize};
  ASSERT_EQ(gnutls_aead_cipher_set_key(handle_, &key), 0);
  EXPECT_EQ(seal(noise(100)), seal_with_gnutls(noise(100)));
}

// A lane's TLS, whose peer holds no RecordKeys and so has GnuTLS's own cipher.
class RecordCipher : public ::testing::Test {
 protected:
  void connect(const std::string& cipher = "AES-128-GCM") {
    const std::string priorities = "NORMAL:-CIPHER-ALL:+" + cipher;
    ASSERT_EQ(gnutls_priority_set_direct(peer_.get(), priorities.c_str(), nullptr), 0);
    gnutls_transport_set_ptr(peer_.get(), this);
    gnutls_transport_set_push_function(peer_.get(), [](void* self, const void* data, size_t size) {
      Buffer& sent = static_cast<RecordCipher*>(self)->from_peer_;
      sent.insert(sent.end(), static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + size);
      return static_cast<ssize_t>(size);
    });
    gnutls_transport_set_pull_function(peer_.get(), [](void* self, void* into, size_t size) -> ssize_t {
      Buffer& waiting = static_cast<RecordCipher*>(self)->lane_.output();
      const auto count = static_cast<ssize_t>(std::min(size, waiting.size()));
      std::copy_n(waiting.data(), count, static_cast<uint8_t*>(into));
      waiting.erase(waiting.begin(), waiting.begin() + count);
      errno = EAGAIN;
      return count > 0 ? count : -1;
    });
    for (int flight = 0; flight < 10 && !lane_.established(); ++flight) {
      gnutls_handshake(peer_.get());
      read_at_lane();
    }
    ASSERT_TRUE(lane_.established());
  }

  Buffer read_at_lane() {
    Buffer plain;
    lane_.decrypt(std::exchange(from_peer_, {}), [&](ByteView more) {
      plain.insert(plain.end(), more.begin(), more.end());
      return true;
    });
    return plain;
  }

  Buffer read_at_peer() {
    Buffer plain(16384);
    ssize_t size = GNUTLS_E_AGAIN;
    while (size == GNUTLS_E_AGAIN && !lane_.output().empty())
      size = gnutls_record_recv(peer_.get(), plain.data(), plain.size());
    plain.resize(std::max<ssize_t>(size, 0));
    return plain;
  }

  // A record each way. Returns how many of them VaesGcm handled.
  uint64_t exchange(size_t size) {
    const uint64_t before = fast_cipher_calls();
    const Buffer plain = noise(size);
    gnutls_record_send(peer_.get(), plain.data(), plain.size());
    EXPECT_EQ(read_at_lane(), plain);
    lane_.encrypt(plain);
    EXPECT_EQ(read_at_peer(), plain);
    return fast_cipher_calls() - before;
  }

  static bool welcome(const PublicKey& /*key*/) { return true; }

  Identity identity_{PrivateKey{}};
  Tls lane_{identity_, TlsSession::Role::kServer, welcome};
  TlsSession peer_{identity_, Transport::kTcp, TlsSession::Role::kClient, welcome};
  Buffer from_peer_;
};

// The count fails if a GnuTLS stops calling its public functions, which would cost only speed.
TEST_F(RecordCipher, AgreesWithGnuTlsAcrossKeyUpdates) {
  connect();
  for (int update = 0; update < 3; ++update) {
    for (const size_t size : {1, 15, 16, 17, 255, 256, 767, 768, 769, 16383, 16384})
      EXPECT_EQ(exchange(size), has_vaes() ? 2 : 0);
    ASSERT_EQ(gnutls_session_key_update(peer_.get(), GNUTLS_KU_PEER), 0);
    exchange(100);
  }
}

TEST_F(RecordCipher, ADamagedRecordEndsTheSession) {
  connect();
  gnutls_record_send(peer_.get(), noise(1000).data(), 1000);
  from_peer_.at(500) ^= 1;
  EXPECT_EQ(read_at_lane(), Buffer());
  EXPECT_TRUE(lane_.failed());
}

TEST_F(RecordCipher, ChaChaStaysWithGnuTls) {
  connect("CHACHA20-POLY1305");
  EXPECT_EQ(exchange(1000), 0);
}

}  // namespace
}  // namespace shortpipe::crypto
