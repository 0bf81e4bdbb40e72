#pragma once

#include "tunnel/seal/handshakes.hpp"
#include "tunnel/seal/path_watch.hpp"

namespace shortpipe::tunnel {

// Stands between an edge's flows and packets and the mesh. It seals what they send, and tells them whom each
// frame is from.
//
// What is sealed depends on the two edges and the route, never on the flow. So a reload takes effect on the
// flows that are open: each edge sees the change, and repeats what it had under way.
class Sealing {
 public:
  Sealing(Context& context, Mesh& mesh);

  // `frame.edge` says whom it is for.
  void send(Frame frame);
  // Opens a frame that has reached its route's end. Returns whether it is for a flow or the gateway.
  bool open(Frame& frame);
  // Whether an opened frame may be taken for that edge's. It counts one that may not.
  bool is_from(const Frame& frame, NodeId edge);
  bool takes_unsealed(NodeId edge) const { return !is_required() && !is_private(seal_with(edge)); }

  // On a route of several segments.
  Seal seal_with(NodeId edge) const;
  Seal seal_on(const Route& route, NodeId edge) const {
    return route.size() == 1 ? Seal::kOneSegment : seal_with(edge);
  }
  // Whether `end_to_end: required` keeps traffic off the route.
  bool forbids(const Route& route, NodeId edge) const {
    return is_required() && !is_private(seal_on(route, edge));
  }
  std::vector<ShunnedPath> shunned_paths() const { return watch_.shunned(); }

  void tick();
  // After a reload.
  void reconfigure();
  void describe(ParcelWriter& parcel);
  void resume(const Record& record);

 private:
  struct Peer {
    Seal seal = Seal::kAwaitsKey;
    bool is_forbidden = false;
    Session* session = nullptr;  // to send on
    uint64_t version = 0;        // of the topology, when those were decided
    Time sealed_since;
    std::optional<Seal> told;

    bool has_traffic = false;
    bool has_dropped = false;  // a frame that it was to seal
    std::optional<Time> wanted_at;
    std::vector<Frame> waiting;
    size_t waiting_bytes = 0;
  };

  bool is_required() const { return context_.settings.end_to_end == EndToEnd::kRequired; }
  std::pair<Seal, Session*> decide(NodeId edge) const;
  Peer& peer_of(NodeId edge);
  void review(NodeId edge, Peer& peer);
  void tell(NodeId edge, Peer& peer);
  void hold(Frame frame, Peer& peer);
  bool wants_handshake(const Peer& peer) const;
  bool seal(Frame& frame);
  bool unseal(Frame& frame);
  void on_keying(const Frame& frame);
  void on_complaint(const Frame& frame);
  bool complain(NodeId edge, const Route& along, const Complaint& complaint);
  enum class Blame { kCertain, kForReplay, kUnlessKeysAreNew };
  void reject(const Frame& frame, uint64_t& counter, Blame blame);

  Context& context_;
  Mesh& mesh_;
  Sessions sessions_{context_.settings.incarnation};
  Handshakes handshakes_{context_, mesh_, sessions_};
  PathWatch watch_;
  std::map<NodeId, Peer> peers_;
};

}  // namespace shortpipe::tunnel
