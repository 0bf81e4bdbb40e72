#pragma once

#include "tunnel/mesh/mesh.hpp"
#include "tunnel/seal/sessions.hpp"

namespace shortpipe::crypto {
class Identity;
class Tls;
}  // namespace shortpipe::crypto

namespace shortpipe::tunnel {

// Makes sessions by TLS 1.3, with the keys that the file pins, and exports their keys from it.
//
//   hello ──►   ◄── answer   finish ──►   ◄── an empty sealed frame, which confirms the session
//
// Each step is also signed, so that no node on the way can start, spoil or call off a handshake. A step that
// is lost is not sent again: the edge that began starts over.
class Handshakes {
 public:
  Handshakes(Context& context, Mesh& mesh, Sessions& sessions);
  ~Handshakes();

  // Begins one, if there is a route and the last attempt has had its time. Returns whether it did.
  bool pursue(NodeId edge);
  // A new session with the edge is confirmed.
  void on_success(NodeId edge);
  // Whether the edge has said that its file lacks this node's key.
  bool was_declined(NodeId edge) const;
  void forget(NodeId edge) { edges_.erase(edge); }

  // How many it has begun. The other edges take each count once.
  uint64_t& count() { return begun_; }

  struct Result {
    bool is_forged = false;
    std::optional<NodeId> news_of;  // it has a new session, or has declined
  };
  // Takes a KEYING frame that is not sealed.
  Result receive(const Frame& frame);

 private:
  struct Attempt {
    Session::Terms terms;
    std::shared_ptr<crypto::Tls> tls;  // null once it is over
  };
  struct Edge {
    Attempt begun;
    Time begun_at;
    Duration patience{};
    uint64_t circumstances = 0;  // under which it was begun
    bool has_declined = false;
    std::list<Attempt> answered;  // the last of each of its processes, so that no hello is taken twice
    Pace answers;
  };

  const Keyring& keyring() const { return mesh_.keyring(); }
  Attempt start(NodeId edge, const FlowId& handshake, bool as_initiator);
  void send(const Route& route, const FlowId& handshake, uint64_t generation, Keying step);
  void send_records(const Route& route, Attempt& attempt, Keying::Step step);
  Result on_hello(const Frame& frame, const Keying& step, const PublicKey& key);
  Result on_answer(const Frame& frame, const Keying& step, const PublicKey& key);
  Result on_finish(const Frame& frame, const Keying& step);
  Result on_declined(const Frame& frame, const Keying& step);
  Result decline(const Frame& hello, const Keying& step);
  Attempt* find_begun(const Frame& frame, const Keying& step);
  Session* conclude(Attempt& attempt, ByteView records);

  Context& context_;
  Mesh& mesh_;
  Sessions& sessions_;
  const NodeId self_;
  std::unique_ptr<crypto::Identity> identity_;  // made at first need, for `identity_key_`
  PublicKey identity_key_;
  std::unordered_map<NodeId, Edge> edges_;
  uint64_t begun_ = 0;
  Pace declines_;
};

}  // namespace shortpipe::tunnel
