#include "tunnel/seal/handshakes.hpp"

#include "crypto/tls.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

using Step = Keying::Step;

constexpr std::string_view kExporterLabel = "EXPORTER-shortpipe-seal";
constexpr Duration kLongestPatience = 1min;
constexpr size_t kRememberedProcesses = 8;

// Ten a second, after a burst of twenty.
bool has_time_for_one(Pace& pace, Time now) {
  if (!pace.allows(now)) return false;
  pace.spend(now, Bytes{1}, Rate{80}, 2s);
  return true;
}

}  // namespace

Handshakes::Handshakes(Context& context, Mesh& mesh, Sessions& sessions)
    : context_(context), mesh_(mesh), sessions_(sessions), self_(mesh.router().self()) {}

Handshakes::~Handshakes() = default;

bool Handshakes::pursue(NodeId edge) {
  const NodeState* state = mesh_.topology().find(edge);
  if (state == nullptr || keyring().keys_of(edge).empty() || !mesh_.router().reaches(edge)) return false;
  const Route route = mesh_.router().peek(edge).value();
  const RouteState path = mesh_.topology().follow(self_, route);
  // A break on the way, or a change at either edge, is a reason to start over at once.
  const uint64_t circumstances = hash_of({path.epoch, state->file_digest, context_.settings.file_digest,
                                          static_cast<uint16_t>(hint_of(keyring().signer().public_key()))});
  Edge& known = edges_[edge];
  if (std::exchange(known.circumstances, circumstances) != circumstances) known.patience = {};
  if (context_.now < known.begun_at + known.patience) return false;
  known.begun_at = context_.now;
  known.patience = std::min(std::max(2 * known.patience, 500ms + 3 * path.transit_time), kLongestPatience);

  known.begun = start(edge, {self_, context_.settings.incarnation, ++begun_}, true);
  known.begun.terms.incarnation = state->incarnation;
  known.begun.tls->decrypt({}, {});
  send_records(route, known.begun, Step::kHello);
  return true;
}

void Handshakes::on_success(NodeId edge) {
  Edge& known = edges_[edge];
  known.patience = {};
  known.has_declined = false;
}

bool Handshakes::was_declined(NodeId edge) const {
  const auto found = edges_.find(edge);
  return found != edges_.end() && found->second.has_declined;
}

Handshakes::Attempt Handshakes::start(NodeId edge, const FlowId& handshake, bool as_initiator) {
  const PublicKey& own_key = keyring().signer().public_key();
  if (std::exchange(identity_key_, own_key) != own_key)
    identity_ = std::make_unique<crypto::Identity>(context_.settings.key);
  using enum crypto::TlsSession::Role;
  return {{.edge = edge,
           .own_key = own_key,
           .id = sessions_.new_id(),
           .generation = sessions_.next_generation(edge),
           .handshake = handshake},
          std::make_shared<crypto::Tls>(
              *identity_, as_initiator ? kClient : kServer,
              [this, edge](const PublicKey& key) { return keyring().has_key(edge, key); })};
}

void Handshakes::send(const Route& route, const FlowId& handshake, uint64_t generation, Keying step) {
  Frame frame{.type = FrameType::kKeying, .route = route, .flow = handshake, .position = generation};
  frame.body = sign_keying(frame, step, keyring().signer(), context_.memory);
  mesh_.send(std::move(frame));
}

void Handshakes::send_records(const Route& route, Attempt& attempt, Step step) {
  const Session::Terms& terms = attempt.terms;
  const bool responds = step == Step::kAnswer;
  const std::vector<uint8_t> records = std::exchange(attempt.tls->output(), {});
  send(route, terms.handshake, terms.generation,
       {step, responds ? self_ : terms.edge, responds ? context_.settings.incarnation : terms.incarnation,
        terms.id, records});
}

Handshakes::Result Handshakes::receive(const Frame& frame) {
  const std::optional<Keying> step = read_keying(frame);
  if (!step) return {.is_forged = true};

  const bool is_for_responder = step->step == Step::kHello || step->step == Step::kFinish;
  const NodeId sender = is_for_responder ? frame.flow.origin : step->responder;
  if ((is_for_responder ? step->responder : frame.flow.origin) != self_ || sender == self_)
    return {.is_forged = true};
  // Else it was meant for the process before this one.
  if ((is_for_responder ? step->responder_incarnation : frame.flow.incarnation) !=
          context_.settings.incarnation ||
      context_.settings.end_to_end == EndToEnd::kOff)
    return {};
  const auto key = signer_of_keying(frame, keyring().keys_of(sender));
  if (!key) return step->step == Step::kHello ? decline(frame, *step) : Result{.is_forged = true};
  switch (step->step) {
    case Step::kHello:
      return on_hello(frame, *step, *key);
    case Step::kAnswer:
      return on_answer(frame, *step, *key);
    case Step::kFinish:
      return on_finish(frame, *step);
    case Step::kDeclined:
      return on_declined(frame, *step);
  }
  return {};
}

Handshakes::Result Handshakes::on_hello(const Frame& frame, const Keying& step, const PublicKey& key) {
  const FlowId& handshake = frame.flow;
  Edge& edge = edges_[handshake.origin];
  const auto last = std::ranges::find(edge.answered, handshake.incarnation,
                                      [](const Attempt& attempt) { return attempt.terms.incarnation; });
  if ((last != edge.answered.end() && handshake.number <= last->terms.handshake.number) ||
      !has_time_for_one(edge.answers, context_.now))
    return {};
  if (last != edge.answered.end()) edge.answered.erase(last);
  if (edge.answered.size() == kRememberedProcesses) edge.answered.pop_front();

  Attempt& attempt = edge.answered.emplace_back(start(handshake.origin, handshake, false));
  attempt.terms.incarnation = handshake.incarnation;
  attempt.terms.key = key;
  attempt.terms.remote_id = step.session;
  attempt.terms.generation = std::max(attempt.terms.generation, frame.position);
  attempt.tls->decrypt(step.payload, [](ByteView) { return false; });
  if (!attempt.tls->failed()) send_records(frame.route.reversed(), attempt, Step::kAnswer);
  return {};
}

Handshakes::Attempt* Handshakes::find_begun(const Frame& frame, const Keying& step) {
  const auto found = edges_.find(step.responder);
  Attempt* const begun = found != edges_.end() ? &found->second.begun : nullptr;
  return begun != nullptr && begun->tls && begun->terms.handshake == frame.flow ? begun : nullptr;
}

Handshakes::Result Handshakes::on_answer(const Frame& frame, const Keying& step, const PublicKey& key) {
  Attempt* const attempt = find_begun(frame, step);
  if (attempt == nullptr) return {};
  attempt->terms.key = key;
  attempt->terms.remote_id = step.session;
  attempt->terms.generation = frame.position;
  if (conclude(*attempt, step.payload) != nullptr)
    send_records(frame.route.reversed(), *attempt, Step::kFinish);
  attempt->tls = nullptr;
  return {.news_of = step.responder};
}

Handshakes::Result Handshakes::on_finish(const Frame& frame, const Keying& step) {
  std::list<Attempt>& answered = edges_[frame.flow.origin].answered;
  const auto attempt =
      std::ranges::find(answered, frame.flow, [](const Attempt& each) { return each.terms.handshake; });
  if (attempt == answered.end() || !attempt->tls) return {};
  Session* const session = conclude(*attempt, step.payload);
  attempt->tls = nullptr;
  if (session == nullptr) return {};
  Frame confirmation{.type = FrameType::kKeying, .route = frame.route.reversed(), .flow = frame.flow};
  session->seal(confirmation, context_.now, context_.memory);
  mesh_.send(std::move(confirmation));
  on_success(frame.flow.origin);
  return {.news_of = frame.flow.origin};
}

Session* Handshakes::conclude(Attempt& attempt, ByteView records) {
  attempt.tls->decrypt(records, [](ByteView) { return false; });
  if (!attempt.tls->established() || attempt.tls->failed()) return nullptr;
  const FlowId& handshake = attempt.terms.handshake;
  std::vector<uint8_t> binding;
  Writer{binding}(handshake.origin, handshake.incarnation, handshake.number,
                  handshake.origin == self_ ? attempt.terms.edge : self_);
  crypto::Erased<Session::Secret> secret{};
  attempt.tls->export_secret(kExporterLabel, binding, secret);
  Session& session = sessions_.add({attempt.terms, secret, context_.now});
  ++context_.counters.sealing_handshakes;
  return &session;
}

// The answer lists the keys that would do, so one that a forger provokes does not put the true edge off.
Handshakes::Result Handshakes::decline(const Frame& hello, const Keying& step) {
  const NodeId edge = hello.flow.origin;
  if (has_time_for_one(declines_, context_.now)) {
    std::vector<uint8_t> keys;
    for (const PublicKey& key : keyring().keys_of(edge)) Writer{keys}(key.bytes);
    send(hello.route.reversed(), hello.flow, 0,
         {Step::kDeclined, self_, step.responder_incarnation, {}, keys});
  }
  const NodeState* state = mesh_.topology().find(edge);
  return {.is_forged = state != nullptr && state->signer};
}

Handshakes::Result Handshakes::on_declined(const Frame& frame, const Keying& step) {
  Attempt* const attempt = find_begun(frame, step);
  if (attempt == nullptr) return {};
  for (Reader read(step.payload); !read.rest().empty();) {
    PublicKey key;
    read(key.bytes);
    if (!read.ok() || key == attempt->terms.own_key) return {};
  }
  Edge& edge = edges_.at(step.responder);
  edge.begun.tls = nullptr;
  edge.has_declined = true;
  edge.patience = kLongestPatience;
  return {.news_of = step.responder};
}

}  // namespace shortpipe::tunnel
