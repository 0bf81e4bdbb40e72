#pragma once

#include <list>
#include <unordered_map>

#include "tunnel/mesh/keyring.hpp"
#include "tunnel/seal/session.hpp"

namespace shortpipe::tunnel {

// This node's sessions with other edges. A pointer to one holds until the next `add` or `expire` for its
// edge.
class Sessions {
 public:
  explicit Sessions(uint64_t incarnation) : last_id_(static_cast<uint32_t>(incarnation)) {}

  SessionId new_id() { return SessionId{++last_id_}; }
  uint64_t next_generation(NodeId edge) const;
  Session& add(Session session);
  void describe(ParcelWriter& parcel) const;
  uint32_t last_id() const { return last_id_; }
  void skip_ids_until(uint32_t id) { last_id_ = id; }

  Session* find(SessionId id) const;
  // The one to send on. With no incarnation, that of any process.
  Session* choose(NodeId edge, std::optional<uint64_t> incarnation) const;
  bool has_any(NodeId edge) const { return by_edge_.contains(edge); }
  // Forgets those that were last chosen long ago, and those whose key has left the file.
  void expire(NodeId edge, const Keyring& keyring, Time now);

 private:
  std::unordered_map<NodeId, std::list<Session>> by_edge_;
  std::unordered_map<SessionId, Session*> by_id_;
  uint32_t last_id_;
};

}  // namespace shortpipe::tunnel
