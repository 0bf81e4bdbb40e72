#include "tunnel/flow/flow.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

using enum FlowState;
using enum FlowEvent;
using Party = FlowOutcome::Party;

// Hints of loss are taken four at once, and then four in each horizon. The rest are gathered into one.
constexpr int kHintsAtOnce = 4;

Flow::Flow(Channel channel)
    : channel_(std::move(channel)),
      started_(channel_.context.now),
      permitted_at_(started_),
      epoch_(channel_.route->state().epoch) {}

bool Flow::on(FlowEvent event) {
  const std::optional<FlowState> next = transition(state_, event);
  if (!next) return false;
  const bool was_established = is_established(std::exchange(state_, *next));
  Counters& counters = channel_.context.counters;
  if (is_established(state_) && !was_established) {
    ++counters.flows_opened;
    if (is_origin_ && leg_) leg_->admit();
    if (!is_origin_ && state_ == kOpen) send_opened();
  }
  if (state_ == kClosed && !ended_cleanly_)
    ++(was_established ? counters.flows_reset : counters.flows_refused);
  if (state_ == kClosed || has_failed_leg(state_)) leg_.reset();
  return true;
}

void Flow::use_bond(std::shared_ptr<RouteChoice> bond) {
  channel_.bond = std::move(bond);
  sender_.use_bond();
}

void Flow::open(std::unique_ptr<Leg> client, Open request, Opening opening) {
  is_origin_ = true;
  leg_ = std::move(client);
  request_ = std::move(request);
  // The far edge follows the route with the higher count, whichever copy comes first.
  if (request_.paths == Paths::kDuplicate) moves_ = 1;
  send_open();
  on(kOpenSent);
  if (opening == Opening::kEarly) leg_->admit();
}

void Flow::accept(std::unique_ptr<Leg> server, Open request) {
  leg_ = std::move(server);
  request_ = std::move(request);
  sender_.on_grant(request_.window);
  on(kDialStarted);
}

void Flow::send_open() {
  open_sent_at_ = channel_.context.now;
  request_.window = receiver_.window();
  const Slice body = encode(request_, channel_.context.memory);
  channel_.send(FrameType::kOpen, moves_, kLight, body);
  channel_.send_copy(FrameType::kOpen, 0, kLight, body);
}

void Flow::send_opened() {
  const Slice body = encode(Grant{receiver_.window()}, channel_.context.memory);
  channel_.send(FrameType::kOpened, 0, 0, body);
  channel_.send_copy(FrameType::kOpened, 0, 0, body);
}

void Flow::send_reset_with_rest() {
  channel_.send(FrameType::kReset, rest_.size, sender_.end() == Leg::End::kFinished ? kFinished : kNoFlags,
                encode(Reset{rest_.cause, true}, channel_.context.memory));
}

void Flow::receive(Frame frame) {
  if (state_ == kClosed || (has_failed_leg(state_) && frame.type == FrameType::kData)) return;
  switch (frame.type) {
    case FrameType::kOpen:
      if (is_established(state_)) send_opened();
      return;
    case FrameType::kReset:
      return on_reset(frame);
    case FrameType::kLost:
      return sender_.on_lost(frame.position);
    case FrameType::kArrived:
      return sender_.on_arrived(frame);
    case FrameType::kOpened:
    case FrameType::kAck:
      if (const auto grant = decode<Grant>(frame.body)) {
        sender_.on_grant(grant->window);
        gauge_.hear(grant->limits);
      }
      sender_.on_ack(frame.position, frame.has(kFinished));
      // The probe may end the flow here, before this edge has learnt that its last ACK was lost.
      if (frame.has(kProbe) && is_established(state_) && receiver_.done()) receiver_.acknowledge();
      break;
    case FrameType::kData:
      receiver_.on_data(std::move(frame));
      break;
    case FrameType::kFin:
      note_end(sender_.end() == Leg::End::kFinished ? Party::kOwnHost : Party::kOtherHost, std::nullopt);
      receiver_.on_fin(frame.position);
      break;
    default:
      return;
  }
  // The far edge sends none of these until its dial has succeeded, so each stands for OPENED.
  if (awaits_answer(state_)) on(kAnswered);
}

void Flow::on_hint_of_loss(const Route& route, uint64_t offset) {
  // Whoever sent it is on that route, and so could have dropped the data anyway.
  const Striper* striper = sender_.striper();
  if (striper != nullptr ? !striper->has_path(route) : route != channel_.route->segments()) return;
  hinted_loss_ = std::min(offset, hinted_loss_.value_or(offset));
  take_hint();
}

void Flow::take_hint() {
  const Time now = channel_.context.now;
  if (!hinted_loss_ || hints_paid_at_ > now || state_ == kClosed) return;
  const Duration horizon = channel_.route->horizon();
  hints_paid_at_ = std::max(hints_paid_at_, now - horizon) + horizon / kHintsAtOnce;
  sender_.on_lost(*std::exchange(hinted_loss_, std::nullopt));
}

void Flow::on_reset(const Frame& frame) {
  if (was_reset_by_peer(state_)) return;
  const Reset reset = decode<Reset>(frame.body).value_or(Reset());
  note_end(reset.by_host ? Party::kOtherHost : Party::kOtherEdge, reset.cause);
  sender_.cancel_from(0);
  if (frame.has(kFinished)) receiver_.on_fin(frame.position);
  const bool finished = frame.has(kFinished) || receiver_.done();
  if (frame.position == 0 && !finished) {
    if (leg_) leg_->refuse(reset.cause);
    on(kEnded);
    return;
  }
  rest_ = {
      .size = frame.position,
      .patience = finished ? kFinishedStreamPatience : kAbortedStreamPatience + channel_.route->horizon(),
      .taken_at = channel_.context.now};
  on(kResetWithRest);
}

void Flow::service(bool late) {
  take_hint();
  if (has_failed_leg(state_)) return linger();
  if (leg_ && leg_->connected()) {
    if (is_dialling(state_)) on(kConnected);
    state_ == kDraining ? drain(late) : relay(late);
  }
  if (leg_ && (leg_->failure() || sender_.end() == Leg::End::kAborted)) on_leg_failed();
  if (state_ != kClosed) receiver_.report_arrivals(late);
}

bool Flow::wants_late_service() const {
  if (hinted_loss_) return true;
  if (!has_failed_leg(state_) && receiver_.owes_report()) return true;
  if (!was_reset_by_peer(state_) && sender_.striper() != nullptr && sender_.striper()->needs_polling())
    return true;
  // No event tells when a host has acknowledged everything. One that takes its time is left to `review`.
  if (state_ == kDraining && channel_.context.now - rest_.taken_at < 1s) return true;
  return (state_ == kOpen || state_ == kDraining) && receiver_.owes_ack();
}

void Flow::on_leg_failed() {
  const Cause cause = leg_->failure().value_or(Cause::kAborted);
  note_end(Party::kOwnHost, cause);
  MemoryBudget& memory = channel_.context.memory;
  if (was_reset_by_peer(state_)) {
    channel_.send(FrameType::kReset, 0, kNoFlags, encode(Reset{cause}, memory));
  } else if (state_ == kDialling) {
    channel_.send(FrameType::kReset, 0, kLight, encode(Reset{cause, true}, memory));
  } else {
    rest_ = {.size = sender_.salvage(*leg_), .cause = cause};
    sender_.cancel_from(rest_.size);
    send_reset_with_rest();
  }
  on(kLegFailed);
  if (has_failed_leg(state_)) linger();
}

void Flow::linger() {
  const bool confirmed =
      sender_.end() == Leg::End::kFinished ? sender_.done() : sender_.buffer().acknowledged() >= rest_.size;
  if (!confirmed) return sender_.pump(nullptr);
  on(kEnded);
}

void Flow::relay(bool late) {
  receiver_.deliver(*leg_);
  if (leg_->failure()) return;
  sender_.pump(leg_.get());
  gauge_.note(channel_.context.now,
              !sender_.buffer().has_unsent() && (sender_.end() != Leg::End::kNotYet || !leg_->readable()),
              receiver_.buffer().has_next());
  if (receiver_.owes_ack() && (late || receiver_.ack_is_urgent())) receiver_.acknowledge();
  if (!sender_.done() || !receiver_.done()) return;
  leg_->close();
  ended_cleanly_ = true;
  on(kEnded);
}

void Flow::drain(bool late) {
  // A host that is stuck writing would never get round to reading.
  std::array<uint8_t, kMostData> unwanted;
  leg_->read(std::array{Space(unwanted)});
  receiver_.deliver(*leg_);

  if (receiver_.owes_ack() && (late || receiver_.ack_is_urgent())) receiver_.acknowledge();

  // A reset throws away what the host has not acknowledged, so it waits for that.
  const uint64_t delivered = receiver_.buffer().delivered();
  const uint64_t unacknowledged = leg_->unacknowledged();
  if (delivered >= rest_.size && unacknowledged == 0) return abort(Cause::kAborted);
  const Time now = channel_.context.now;
  if (std::exchange(rest_.taken, delivered - unacknowledged) != delivered - unacknowledged)
    rest_.taken_at = now;
  if (now - rest_.taken_at > rest_.patience) abort(Cause::kTimedOut);
}

bool Flow::review() {
  if (state_ == kClosed) return false;
  if (const auto cause = overdue()) {
    abort(*cause);
    return true;
  }
  const RouteState& route = channel_.route->state();
  if (route.up && std::exchange(epoch_, route.epoch) != route.epoch) {
    resume();
    return true;
  }
  if (state_ == kOpen && leg_->connected() &&
      gauge_.judge(channel_, *leg_, sender_, {receiver_.buffer().delivered()}))
    receiver_.acknowledge();
  // A full queue drops an OPEN, or its refusal, and tells nobody. The wait doubles.
  const Duration wait = std::max<Duration>(open_sent_at_ - started_, 500ms + 2 * channel_.route->horizon());
  if (awaits_answer(state_) && route.up && channel_.context.now - open_sent_at_ > wait) send_open();
  // A bond whose paths were all down is not polled.
  return was_reset_by_peer(state_) || (sender_.striper() != nullptr && sender_.striper()->chunks() > 0);
}

// Nobody watches the old route any more, so what is still on it is sent again too.
void Flow::move_to(std::shared_ptr<ActiveRoute> route) {
  if (!channel_.bond) channel_.cancel_from(0);
  channel_.route = std::move(route);
  epoch_ = channel_.route->state().epoch;
  if (is_origin_) ++moves_;
  if (is_established(state_)) ++channel_.context.counters.flows_moved;
  resume();
}

void Flow::resume() {
  if (is_established(state_) && moves_ > 0) channel_.send(FrameType::kMove, moves_);
  probe();
  receiver_.repeat_losses();
  if (!was_reset_by_peer(state_)) sender_.resend_all();
}

void Flow::probe() {
  if (awaits_answer(state_)) send_open();
  if (has_failed_leg(state_)) send_reset_with_rest();
  if (is_established(state_)) receiver_.acknowledge(kProbe);
}

// The first error stands, and outweighs a stream's clean end.
void Flow::note_end(Party by, std::optional<Cause> cause) {
  if (!outcome_ || (cause && !outcome_->cause)) outcome_ = {by, cause};
}

std::optional<Cause> Flow::overdue() {
  const Context& context = channel_.context;
  const bool connected = has_failed_leg(state_) || (leg_ && leg_->connected());
  if (!connected && context.now - started_ > kOpenTimeout) return Cause::kTimedOut;
  const ActiveRoute& route = *channel_.route;
  if (!was_reset_by_peer(state_) && !route.state().up &&
      context.now - route.last_up() > context.settings.path_timeout)
    return Cause::kNetworkUnreachable;
  // The other edge may be about to reload too, unless its release cannot seal at all.
  if (!channel_.sealing.forbids(route.segments(), channel_.edge)) {
    permitted_at_ = context.now;
  } else if (context.now - permitted_at_ > context.settings.path_timeout ||
             channel_.sealing.seal_with(channel_.edge) == Seal::kOlderRelease) {
    return Cause::kProhibited;
  }
  return std::nullopt;
}

void Flow::abort(Cause cause) {
  if (state_ == kClosed) return;
  note_end(Party::kThisEdge, cause);
  sender_.cancel_from(0);
  channel_.send(FrameType::kReset, 0, 0, encode(Reset{cause}, channel_.context.memory));
  if (leg_) leg_->refuse(cause);
  on(kEnded);
}

FlowSnapshot Flow::snapshot() const {
  const RouteState& route = channel_.route->state();
  FlowSnapshot taken{.key = channel_.id.hash(),
                     .is_origin = is_origin_,
                     .source = request_.source,
                     .destination = request_.destination,
                     .forward = request_.forward,
                     .route = channel_.route->segments(),
                     .nodes = route.nodes,
                     .has_route = route.up,
                     .state = state_,
                     .is_half_closed = receiver_.done() || sender_.end() == Leg::End::kFinished,
                     .age = channel_.context.now - started_,
                     .sent = {sender_.buffer().acknowledged()},
                     .received = {receiver_.buffer().delivered()},
                     .buffered = {sender_.buffer().held() + receiver_.buffer().held()},
                     .outcome = outcome_.value_or(FlowOutcome()),
                     .paths = channel_.bond ? channel_.bond->kind : Paths::kBest,
                     .shares = shares(),
                     .seal = channel_.bond
                                 ? channel_.sealing.seal_with(channel_.edge)
                                 : channel_.sealing.seal_on(channel_.route->segments(), channel_.edge),
                     .target = request_.target,
                     .traffic_class = channel_.account.traffic_class};
  gauge_.report(channel_, taken);
  return taken;
}

std::vector<PathShare> Flow::shares() const {
  std::map<Route, PathShare> by_route;
  if (const Striper* striper = sender_.striper()) {
    for (const auto& [route, size] : striper->sent_by_path()) by_route[route].sent = size;
  }
  if (const Arrivals* arrivals = receiver_.arrivals()) {
    for (const auto& [route, size] : arrivals->received_by_path()) by_route[route].received = size;
  }
  std::vector<PathShare> shares;
  shares.reserve(by_route.size());
  for (const auto& [route, share] : by_route) {
    shares.push_back({route, channel_.mesh.topology().follow(channel_.mesh.router().self(), route).nodes,
                      share.sent, share.received});
  }
  return shares;
}

}  // namespace shortpipe::tunnel
