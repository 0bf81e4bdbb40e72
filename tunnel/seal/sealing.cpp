#include "tunnel/seal/sealing.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

// Each takes about a millisecond.
constexpr unsigned kHandshakesPerTick = 4;
// Frames wait this long for a handshake, which is pursued for as long after the last of them.
constexpr Duration kLongestWait = 30s;

}  // namespace

Sealing::Sealing(Context& context, Mesh& mesh)
    : context_(context), mesh_(mesh), watch_(context, mesh, std::bind_front(&Sealing::complain, this)) {
  context.seal = [this](Frame& frame) { return seal(frame); };
  reconfigure();
}

void Sealing::reconfigure() {
  for (const NodeId edge : mesh_.keyring().partners()) peers_.try_emplace(edge);
  for (auto& [edge, peer] : peers_) review(edge, peer);
}

void Sealing::describe(ParcelWriter& parcel) {
  parcel.add(Record::kSealing, handshakes_.count(), sessions_.last_id());
  sessions_.describe(parcel);
}

void Sealing::resume(const Record& record) {
  if (record.kind == Record::kSealing) {
    uint32_t last_id = 0;
    record.read(handshakes_.count(), last_id);
    sessions_.skip_ids_until(last_id);
  } else if (record.kind == Record::kSession) {
    const NodeId edge = sessions_.add(Session::from(record, context_.now)).terms().edge;
    review(edge, peers_[edge]);
  }
}

std::pair<Seal, Session*> Sealing::decide(NodeId edge) const {
  if (context_.settings.end_to_end == EndToEnd::kOff) return {Seal::kOffHere, nullptr};
  const NodeState* state = mesh_.topology().find(edge);
  Session* const session =
      sessions_.choose(edge, state != nullptr ? std::optional(state->incarnation) : std::nullopt);
  // A session proves more than a state that is not signed.
  const bool says_off = state != nullptr && state->signer && !state->has(kSeals);
  if (session != nullptr && !says_off) return {Seal::kSealed, session};
  if (state == nullptr) return {Seal::kKeyUnknownHere, nullptr};
  if (!state->has(kSeals)) return {state->has(kSigns) ? Seal::kOffThere : Seal::kOlderRelease, nullptr};
  if (!state->signer) return {Seal::kKeyUnknownHere, nullptr};
  return {handshakes_.was_declined(edge) ? Seal::kKeyUnknownThere : Seal::kAwaitsKey, nullptr};
}

Seal Sealing::seal_with(NodeId edge) const {
  const auto found = peers_.find(edge);
  const bool is_fresh = found != peers_.end() && found->second.version == mesh_.topology().version();
  return is_fresh ? found->second.seal : decide(edge).first;
}

Sealing::Peer& Sealing::peer_of(NodeId edge) {
  Peer& peer = peers_[edge];
  if (peer.version != mesh_.topology().version()) review(edge, peer);
  return peer;
}

void Sealing::review(NodeId edge, Peer& peer) {
  sessions_.expire(edge, mesh_.keyring(), context_.now);
  const Seal before = peer.seal;
  std::tie(peer.seal, peer.session) = decide(edge);
  if (peer.session != nullptr) peer.session->chosen_at = context_.now;
  if (peer.seal != Seal::kSealed) peer.sealed_since = context_.now;

  // The other edge refuses what was sent the old way.
  const bool was_forbidden = std::exchange(peer.is_forbidden, is_required() && !is_private(peer.seal));
  if (peer.has_traffic && (is_private(before) != is_private(peer.seal) || was_forbidden))
    peer.has_dropped = true;
  const bool can_send = peer.seal != Seal::kAwaitsKey && !peer.is_forbidden;
  if (can_send && std::exchange(peer.has_dropped, false)) mesh_.doubts().note_loss(edge);
  peer.version = mesh_.topology().version();
  tell(edge, peer);
  if (peer.seal == Seal::kAwaitsKey) return;
  peer.waiting_bytes = 0;
  for (Frame& frame : std::exchange(peer.waiting, {})) send(std::move(frame));
}

// Sealing as the file asks is no news, unless it had failed before.
void Sealing::tell(NodeId edge, Peer& peer) {
  const bool is_settled = peer.seal != Seal::kAwaitsKey && peer.seal != Seal::kOffHere;
  if (!is_settled || !peer.has_traffic || peer.told.value_or(Seal::kSealed) == peer.seal) return;
  peer.told = peer.seal;
  context_.notices.emplace_back(SealChange{edge, peer.seal});
}

void Sealing::send(Frame frame) {
  const NodeId edge = frame.edge.value();
  // A segment's lanes already run from edge to edge.
  if (frame.route.size() == 1) {
    if (mesh_.end_of(frame.route) == edge) mesh_.send(std::move(frame));
    return;
  }
  Peer& peer = peer_of(edge);
  peer.has_traffic = true;
  if (peer.seal == Seal::kAwaitsKey) return hold(std::move(frame), peer);
  frame.awaits_seal = peer.seal == Seal::kSealed;
  // A bare refusal gives nothing away, and spares an edge that cannot seal a long wait.
  if (!peer.is_forbidden || (frame.type == FrameType::kReset && frame.position == 0))
    mesh_.send(std::move(frame));
}

void Sealing::hold(Frame frame, Peer& peer) {
  peer.wanted_at = context_.now;
  if (peer.waiting.empty()) handshakes_.pursue(frame.edge.value());
  if (peer.waiting_bytes < kMaxAwaitingKey) {
    peer.waiting_bytes += frame.body.size() + Slice::kBookkeeping;
    peer.waiting.push_back(std::move(frame));
  } else if (frame.type == FrameType::kPacket) {
    ++context_.counters.packets_dropped;
  } else {
    peer.has_dropped = true;
  }
}

bool Sealing::seal(Frame& frame) {
  // No review here: that may queue frames, and a queue is being emptied.
  const auto found = peers_.find(frame.edge.value());
  if (found == peers_.end()) return false;
  Peer& peer = found->second;
  const bool has_key = peer.session != nullptr && !peer.session->is_used_up();
  has_key ? peer.session->seal(frame, context_.now, context_.memory) : void(peer.has_dropped = true);
  return has_key;
}

bool Sealing::wants_handshake(const Peer& peer) const {
  if (peer.session != nullptr) {
    return peer.session->is_worn(context_.now) ||
           peer.session->terms().own_key != mesh_.keyring().signer().public_key();
  }
  return peer.seal == Seal::kKeyUnknownThere ||
         (peer.seal == Seal::kAwaitsKey && (peer.wanted_at || peer.has_dropped));
}

void Sealing::tick() {
  unsigned begun = 0;
  const NodeId self = mesh_.router().self();
  for (auto next = peers_.begin(); next != peers_.end();) {
    auto& [edge, peer] = *next;
    review(edge, peer);
    if (peer.wanted_at && context_.now - *peer.wanted_at > kLongestWait) {
      peer.wanted_at.reset();
      peer.has_dropped = peer.has_dropped || !peer.waiting.empty();
      peer.waiting.clear();
      peer.waiting_bytes = 0;
    }
    // Ahead of need, one of the two is enough.
    const bool is_partner = mesh_.keyring().partners().contains(edge);
    const bool is_due = wants_handshake(peer) || (peer.seal == Seal::kAwaitsKey && is_partner && self < edge);
    if (is_due && begun < kHandshakesPerTick && handshakes_.pursue(edge)) ++begun;

    const bool is_gone = !is_partner && mesh_.topology().find(edge) == nullptr && !sessions_.has_any(edge);
    if (is_gone) handshakes_.forget(edge);
    next = is_gone ? peers_.erase(next) : std::next(next);
  }
  watch_.tick();
}

}  // namespace shortpipe::tunnel
