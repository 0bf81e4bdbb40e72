#include "tunnel/seal/sealing.hpp"
#include "tunnel/wire/codec.hpp"

// What becomes of the frames that reach an edge.
namespace shortpipe::tunnel {
namespace {

// For this long after sealing begins, frames from before it may still come.
constexpr Duration kSettlingTime = 10s;

}  // namespace

bool Sealing::open(Frame& frame) {
  if (!frame.is_for_an_edge()) {
    if (!frame.has(kOptional)) reject(frame, context_.counters.frames_forged, Blame::kCertain);
    return false;
  }
  if (frame.is_sealed()) {
    if (!unseal(frame) || frame.type == FrameType::kKeying) return false;
  } else if (frame.type == FrameType::kKeying) {
    on_keying(frame);
    return false;
  } else if (frame.route.size() == 1) {
    frame.edge = mesh_.end_of(frame.route);
  }
  if (frame.type == FrameType::kComplaint) on_complaint(frame);
  return frame.type != FrameType::kComplaint;
}

bool Sealing::unseal(Frame& frame) {
  Counters& counters = context_.counters;
  const std::optional<SealHeader> header = SealHeader::read(frame.body.view());
  Session* const session = header ? sessions_.find(header->session) : nullptr;
  if (session == nullptr) {
    header ? reject(frame, counters.frames_without_key, Blame::kUnlessKeysAreNew)
           : reject(frame, counters.frames_forged, Blame::kCertain);
    return false;
  }
  const bool was_confirmed = session->is_confirmed();
  switch (session->open(frame, *header, context_.now, context_.memory)) {
    case Session::Verdict::kForged:
      reject(frame, counters.frames_forged, Blame::kCertain);
      return false;
    case Session::Verdict::kReplayed:
      // An honest segment sends these again if their receipt is late.
      frame.may_be_protected() ? void(++counters.frames_replayed)
                               : reject(frame, counters.frames_replayed, Blame::kForReplay);
      return false;
    case Session::Verdict::kOpened:
      break;
  }
  if (!was_confirmed) {
    handshakes_.on_success(frame.edge.value());
    review(*frame.edge, peers_[*frame.edge]);
  }
  return true;
}

void Sealing::on_keying(const Frame& frame) {
  const Handshakes::Result result = handshakes_.receive(frame);
  if (result.is_forged) reject(frame, context_.counters.frames_forged, Blame::kCertain);
  if (result.news_of) review(*result.news_of, peers_[*result.news_of]);
}

void Sealing::on_complaint(const Frame& frame) {
  const std::optional<Complaint> complaint = decode<Complaint>(frame.body);
  if (is_from(frame, frame.flow.origin) && complaint) watch_.on_complaint(frame.flow.origin, *complaint);
}

bool Sealing::complain(NodeId edge, const Route& along, const Complaint& complaint) {
  const NodeState* state = mesh_.topology().find(edge);
  const Peer& peer = peer_of(edge);
  // An older release would close the lane.
  if (state == nullptr || !state->has(kSigns) || peer.seal == Seal::kAwaitsKey || peer.is_forbidden)
    return false;
  send({.type = FrameType::kComplaint,
        .route = along,
        .flow = {mesh_.router().self()},
        .body = encode(complaint, context_.memory),
        .edge = edge});
  return true;
}

bool Sealing::is_from(const Frame& frame, NodeId edge) {
  if (frame.edge ? frame.edge == edge : takes_unsealed(edge)) return true;
  frame.edge ? reject(frame, context_.counters.frames_forged, Blame::kCertain)
             : reject(frame, context_.counters.frames_unsealed, Blame::kUnlessKeysAreNew);
  return false;
}

void Sealing::reject(const Frame& frame, uint64_t& counter, Blame blame) {
  ++counter;
  const Route back = frame.route.reversed();
  const std::optional<NodeId> edge = back.size() > 1 ? mesh_.end_of(back) : std::nullopt;
  if (!edge || edge == mesh_.router().self()) return;
  Peer& peer = peer_of(*edge);
  peer.has_traffic = true;
  if (peer.seal == Seal::kAwaitsKey) peer.wanted_at = context_.now;
  watch_.on_bad_frame(
      back, *edge,
      {.is_loss = blame != Blame::kForReplay,
       .is_to_blame = blame != Blame::kUnlessKeysAreNew || context_.now - peer.sealed_since > kSettlingTime});
}

}  // namespace shortpipe::tunnel
