#pragma once

#include <tuple>

#include "crypto/cipher.hpp"
#include "tunnel/limits.hpp"
#include "tunnel/wire/parcel.hpp"
#include "tunnel/wire/seal.hpp"

namespace shortpipe::tunnel {

// The keys from one handshake of two edges' processes.
class Session {
 public:
  struct Terms {
    NodeId edge{};
    uint64_t incarnation = 0;  // that edge's
    PublicKey key;
    PublicKey own_key;
    SessionId id{};
    SessionId remote_id{};
    uint64_t generation = 0;
    FlowId handshake;

    // Both edges send on the session that is last in this order.
    auto rank() const { return std::tie(generation, handshake); }
    void fields(auto& io) {
      io(edge, incarnation, key.bytes, own_key.bytes, id, remote_id, generation, handshake);
    }
  };
  // The first half is for what the edge that began the handshake sends.
  using Secret = std::array<uint8_t, 2 * crypto::Cipher::kSecretSize>;
  enum class Verdict { kOpened, kForged, kReplayed };

  Session(const Terms& terms, const Secret& secret, Time now);
  // The process that described it must send nothing more, or a nonce would be used twice.
  static Session from(const Record& record, Time now);
  void describe(ParcelWriter& parcel) const;

  const Terms& terms() const { return terms_; }
  // The other edge is known to have it.
  bool is_confirmed() const { return is_confirmed_; }
  bool is_used_up() const { return next_number_ >= kMaxSessionFrames; }
  bool is_worn(Time now) const;

  void seal(Frame& frame, Time now, MemoryBudget& memory);
  // It changes nothing unless the frame is opened.
  Verdict open(Frame& frame, const SealHeader& header, Time now, MemoryBudget& memory);

  Time chosen_at;  // when it was last the one to send on

 private:
  ByteView associated_data(const Frame& frame, uint8_t marks);
  void note_use(const Frame& frame, Time now);

  Terms terms_;
  crypto::Erased<Secret> secret_;  // for a hand-over
  crypto::Cipher sending_;
  crypto::Cipher receiving_;
  bool is_confirmed_;
  uint32_t next_number_ = 0;
  // A bit for every number that has come. Frames overtake each other by too much for a window.
  std::vector<uint8_t> seen_;
  std::optional<Time> first_used_at_;
  std::vector<uint8_t> scratch_;
};

}  // namespace shortpipe::tunnel
