#pragma once

#include "crypto/signature.hpp"
#include "tunnel/wire/frame.hpp"

// What two edges say to each other about sealing. A sealed body is:
//
//   u8 marks   u8 0   u32 session   u32 number   u8 0   ciphertext   tag (16)
//
// The zeros stand where the first release looks for a packet's offload kind and IP version. So it takes a
// sealed packet for nothing that it could cut or mark.
namespace shortpipe::tunnel {

// The receiver's own name for a session.
enum class SessionId : uint32_t {};

struct SealHeader {
  enum Mark : uint8_t {
    kEcnCapable = 1,
    kCongested = 2,  // the one bit of the body that a transit node may set
  };
  static constexpr size_t kSize = 11;

  uint8_t marks = 0;
  SessionId session{};
  uint32_t number = 0;  // counts the sender's frames, and makes the nonce

  static std::optional<SealHeader> read(ByteView body);
  void write(uint8_t* body) const;
};

// A copy of a sealed packet with the mark of congestion, if the packet within can take it.
std::optional<Slice> mark_sealed(const Slice& body, MemoryBudget& memory);

// Appends what no node on the way may change of a frame's header.
void encode_fixed_fields(const Frame& frame, std::vector<uint8_t>& out);

// The body of KEYING, before its sender's signature. The frame's flow names the handshake: the edge that
// began it, that edge's incarnation, and a count.
struct Keying {
  enum class Step : uint8_t {
    kHello = 1,  // from the edge that begins
    kAnswer = 2,
    kFinish = 3,
    kDeclined = 4,  // in place of kAnswer. The payload has the keys that the file allows the other edge
  };

  Step step{};
  NodeId responder{};
  uint64_t responder_incarnation = 0;
  SessionId session{};  // the sender's
  ByteView payload;     // TLS records

  void fields(auto& io) { io(step, responder, responder_incarnation, session, payload); }
};

// The signature covers the frame's fixed fields too.
Slice sign_keying(const Frame& frame, Keying step, const crypto::Signer& signer, MemoryBudget& memory);
// Its payload is a view of the frame's body.
std::optional<Keying> read_keying(const Frame& frame);
// For a frame that `read_keying` takes.
std::optional<PublicKey> signer_of_keying(const Frame& frame, std::span<const PublicKey> keys);

struct Complaint {
  Route route;            // from the edge that reads this
  bool has_lost = false;  // so what is under way on it must be sent again
  bool is_shunned = false;

  void fields(auto& io) { io(route, has_lost, is_shunned); }
};

}  // namespace shortpipe::tunnel
