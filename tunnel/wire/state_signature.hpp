#pragma once

#include "crypto/signature.hpp"
#include "tunnel/wire/state_update.hpp"

// A node signs its whole state, however little of it an update lists. The first release drops the fields that
// it does not know, so the signature covers those through a digest of their own, and holds without them.
namespace shortpipe::tunnel {

// For the capability record, which `whole` must have.
std::string sign_state(const StateUpdate& whole, const crypto::Signer& signer);
bool claims_signature(const StateUpdate& update);

struct StateProof {
  std::optional<PublicKey> signer;
  bool covers_later_fields = false;
};
// The records of `whole` must be well formed.
StateProof check_state(const StateUpdate& whole, std::span<const PublicKey> keys);

StateUpdate without_later_fields(StateUpdate update);

}  // namespace shortpipe::tunnel
