#include "tunnel/segment/segment.hpp"

#include "tunnel/segment/greeting.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

static uint64_t clock_of(Time time) { return static_cast<uint64_t>(time.time_since_epoch().count()); }

Segment::Segment(Context& context, const Settings::Segment& settings)
    : context_(context),
      settings_(settings),
      id_(segment_id(settings.between[0], settings.between[1], settings.name)),
      peer_id_(node_id(peer())),
      queue_(context, settings.pinned.rate),
      tuner_(settings_.pinned, context.settings.abilities, context.now),
      measured_at_(context.now) {
  inform_queue();
}

void Segment::reconfigure(const Settings::Segment& settings, Place place) {
  settings_ = settings;
  place_ = place;
  queue_.reconfigure(settings.pinned.rate);
  transport_.pin(context_.now, settings.pinned.transport);
  choose_transport();
}

std::optional<std::string> Segment::attach(Lane& lane, const Hello& hello) {
  if ((hello.capabilities & kHasYourNamesake) != 0) {
    context_.note_namesake();
    return "it has lanes with a newer process of this node's name";
  }
  if (has_newer_than(hello)) push({.type = FrameType::kNamesake, .flags = kOptional});
  if (auto objection = objection_to(hello, id_, up() ? &peer_hello_ : nullptr)) return objection;
  if (hello.incarnation != peer_hello_.incarnation) {
    abort_lanes("the peer restarted");
    tcp_.on_peer_restarted();
    peer_needs_ = {.receive_buffer = kIdleBuffer};
    peer_needs_clock_ = 0;
    peer_hello_ = hello;
  }
  Carrier& carrier = carrier_of(lane.transport());
  LaneSlot& slot = carrier.slots()[hello.lane % carrier.slots().size()];
  abort(carrier, slot, "the peer replaced the lane");
  if (!up()) {
    breaks_ = ++context_.breaks;
    tcp_trouble_.clear();
  }
  if (&carrier == &tcp_ && !tcp_.up()) tcp_up_at_ = context_.now;
  carrier.attach(slot, lane);
  if (quic_.up()) quic_trouble_.clear();
  if (hello.lane == kExpressLane) quickest_heartbeat_.reset();
  if (!settings_.has_proxy) tuner_.observe_round_trip(context_.now, slot.counters.rtt);
  health_.on_new_lane(context_.now);
  choose_transport();
  apply_choices();
  return std::nullopt;
}

bool Segment::has_newer_than(const Hello& hello) const { return up() && is_superseded(hello, peer_hello_); }

void Segment::detach(Lane& lane) {
  Carrier& carrier = carrier_of(lane.transport());
  const auto slot = std::ranges::find(carrier.slots(), &lane, &LaneSlot::lane);
  if (slot == carrier.slots().end()) return;
  forget(carrier, *slot);
  // A crash resets the TCP lanes at once, and the QUIC lane would hide that until its heartbeat is overdue.
  if (is_automatic() && &carrier == &tcp_ && !tcp_.up() && context_.now - tcp_up_at_ > 1s)
    abort_lanes("the peer closed its TCP lanes");
}

void Segment::abort_lanes(const std::string& reason) {
  for (Carrier* carrier : carriers_) {
    for (LaneSlot& slot : carrier->slots()) abort(*carrier, slot, reason);
  }
}

void Segment::abort(Carrier& carrier, LaneSlot& slot, const std::string& reason) {
  if (slot.lane == nullptr) return;
  slot.lane->abort(reason);
  forget(carrier, slot);
}

// A lane that takes no frame with it is no break, so the edges need send nothing again.
void Segment::forget(Carrier& carrier, LaneSlot& slot) {
  const bool is_break = carrier.detach(slot) || !up();
  choose_transport();
  if (is_break || &carrier == &lead()) ++context_.counters.lanes_broken;
  if (!is_break) return;
  breaks_ = ++context_.breaks;
  needs_sent_.reset();
  if (up()) return;
  health_.on_down();
  queue_.clear();
}

Activity Segment::activity() const {
  const Activity activity = health_.activity(context_.now, is_frugal(), transport_.is_changing());
  return activity == Activity::kDormant && is_metered() ? Activity::kResting : activity;
}

// A metered segment passes MEASURE on for the segments beyond it, but does not wake for that. No
// segment does for a handshake, since most of those are made ahead of need.
void Segment::note_use(const Frame& frame) {
  if (frame.type != FrameType::kKeying && (frame.type != FrameType::kMeasure || !is_metered()))
    health_.on_used(context_.now);
}

void Segment::choose_transport() {
  const Transport before = transport_.in_use();
  const bool was_fallback = transport_.is_fallback();
  const bool may_use_quic = peer_has(kChoosesTransport) && (!is_frugal() || activity() < Activity::kDormant);
  transport_.observe(context_.now,
                     {tcp_.health(), quic_.health(), measured().rtt, health_.heartbeat().patience(),
                      transport_tuner_.transport(), may_use_quic, is_resting()});
  may_have_changed_ = true;
  if (transport_.is_fallback() && !was_fallback) ++context_.counters.fallbacks;
  if (transport_.in_use() == before) return;
  tuner_.set_transport(context_.now, transport_.in_use());
  inform_queue();
}

void Segment::tune_transport(const Sample& sample) {
  const std::optional<Rate>& rate = settings_.pinned.rate;
  transport_tuner_.observe(context_.now, sample.interval,
                           {.measured = measured(),
                            .delivered = sample.delivered / sample.interval,
                            .line_loss = quic_.protection().loss(),
                            .has_both = quic_.up() && peer_has(kChoosesTransport),
                            // A link that is slower than its `rate` has a queue all the same.
                            .is_shaped = rate && !(measured().was_full && measured().capacity < *rate * 0.7),
                            .is_trying_lanes = tuner_.choices().lanes.ground == LaneChoice::Ground::kTrial,
                            .datagrams_wait = transport_.in_use() == Transport::kMixed &&
                                              queue_.waits_for_lanes({.frames = false}),
                            .is_metered = is_metered()});
}

void Segment::find_rate() {
  if (up() && !settings_.standby && !is_metered() && !health_.reputation().was_full_lately())
    rate_finder_.start(context_.now, tuner_);
}

void Segment::push(Frame frame) {
  if (!up()) return;
  if (!frame.route.empty()) note_use(frame);
  if (frame.carries_payload() && frame.has(kBonded)) queue_watch_.bonded_at = context_.now;
  frame.flags &= ~kInDatagram;
  if (transport_.in_use() != Transport::kTcp && peer_has(kChoosesTransport) &&
      quic_.admits_to_datagrams(frame))
    frame.flags |= kInDatagram;
  queue_.push(std::move(frame));
}

void Segment::transmit(std::vector<FlowId>& served) {
  backlogged_ = shaped_ = padding_waits_ = false;
  if (!up()) return;
  quic_.repeat_overdue(context_.now);
  rate_finder_.pad(queue_, context_);
  if (queue_.empty()) {
    padding_waits_ = lead().warm_up();
  } else if (transport_.in_use() == Transport::kMixed) {
    Feed packets(context_, queue_, {.frames = false}, served);
    Feed frames(context_, queue_, {.packets = false}, served, &quic_);
    quic_.send_express(packets);
    tcp_.send_express(frames);
    tcp_.send_bulk(frames);
    quic_.send_bulk(packets);
  } else {
    Feed feed(context_, queue_, {}, served);
    lead().send_express(feed);
    lead().send_bulk(feed);
  }
  padding_waits_ = padding_waits_ || (rate_finder_.is_running() && !queue_.has_bulk());
  backlogged_ = queue_.waits_for_lanes();
  shaped_ = queue_.waits_for_rate();
  for (Carrier* carrier : carriers_) carrier->flush();
}

std::optional<Time> Segment::deadline() const {
  if (!up()) return std::nullopt;
  std::optional<Time> earliest = padding_waits_ ? context_.now + 1ms : queue_.deadline();
  for (const Carrier* carrier : carriers_) earliest = earlier(earliest, carrier->deadline());
  return earliest;
}

bool Segment::receive(Frame frame, std::vector<Frame>& ready) {
  health_.on_heard(context_.now);
  if (!frame.route.empty()) {
    if (frame.route[frame.hop] != id_) return false;
    note_use(frame);
  }
  switch (frame.type) {
    case FrameType::kPing:
      push({.type = FrameType::kPong, .position = frame.position});
      return true;
    case FrameType::kPong: {
      const auto clock = clock_of(context_.now);
      if (frame.position > clock) return false;
      const Duration rtt(clock - frame.position);
      quickest_heartbeat_ = std::min(rtt, quickest_heartbeat_.value_or(rtt));
      tuner_.observe_round_trip(context_.now, rtt);
      queue_watch_.on_answer(context_.now, rtt);
      tcp_.on_pong(frame.position);
      return true;
    }
    case FrameType::kNamesake:
      context_.note_namesake();
      return true;
    case FrameType::kPadding:
      return true;
    case FrameType::kNeeds: {
      const auto needs = decode<Needs>(frame.body);
      if (!needs) return false;
      if (frame.position < peer_needs_clock_) return true;
      peer_needs_ = *needs;
      peer_needs_clock_ = frame.position;
      apply_choices();
      return true;
    }
    case FrameType::kPacket:
      if (frame.route.empty()) return false;
      tcp_.receive(std::move(frame), ready);
      return true;
    default:
      ready.push_back(std::move(frame));
      return true;
  }
}

bool Segment::receive_datagram(ByteView datagram, std::vector<Frame>& ready) {
  // On a mixed segment, a call must not hide that TCP is dead.
  if (&lead() == &quic_) health_.on_heard(context_.now);
  health_.on_used(context_.now);
  const auto is_routed_here = [this](const Frame& frame) {
    return !frame.route.empty() && frame.route[frame.hop] == id_;
  };
  if (quic_.receive(datagram, ready) && std::ranges::all_of(ready, is_routed_here)) return true;
  ready.clear();
  return false;
}

void Segment::tick(std::vector<Frame>& ready) {
  const Time now = context_.now;
  // Only heartbeats at every tick can show that it still follows the other's queue.
  if (queue_watch_.shared_queue != SegmentId()) health_.on_used(now);
  measure();
  check_lanes();
  if (health_.judge(now, up())) ++context_.counters.silences;
  if (health_.reputation().was_full_lately()) rate_finder_.stop();
  if (up()) apply_choices();
  for (Carrier* carrier : carriers_) carrier->tick(ready);
  if (up() && health_.take_heartbeat(now, activity(), !settings_.dials.empty()))
    push({.type = FrameType::kPing, .position = clock_of(now)});
}

void Segment::check_lanes() {
  const Heartbeat& heartbeat = health_.heartbeat();
  const bool hopeless = heartbeat.is_hopeless(context_.now);
  for (Carrier* carrier : carriers_) {
    if (!carrier->up()) continue;
    for (LaneSlot& slot : carrier->slots()) {
      if (!hopeless && slot.progress.stuck_for(context_.now) <= heartbeat.give_up_after()) continue;
      carrier->on_stalled(slot);
      abort(*carrier, slot, hopeless ? "the peer fell silent" : "its data stopped getting through");
    }
  }
  // Dropping a control frame would hang its flow. After a break, the edges send them all again.
  if (queue_.has_too_much_control()) abort_lanes("it does not keep up with the control frames");
  choose_transport();
  if (transport_.udp_is_blocked()) abort(quic_, quic_.slots().front(), "UDP stopped getting through");
  if (transport_.doubts_quic()) tcp_.show_life();
}

void Segment::measure() {
  Sample sample{.interval = context_.now - std::exchange(measured_at_, context_.now)};
  for (Carrier* carrier : carriers_) carrier->measure(sample);
  // The kernel sees only as far as the proxy. A heartbeat that met a loss would pass for a queue.
  if (settings_.has_proxy) sample.rtt = std::max(sample.rtt, quickest_heartbeat_.value_or(0s));
  sample.backlogged = backlogged_;
  sample.shaped = shaped_;
  tuner_.observe(context_.now, sample);
  if (is_automatic()) tune_transport(sample);
  overhead_ = sample.overhead / sample.interval;
  inform_queue();
  queue_.tick();
  inflow_.tick(context_.now);
}

void Segment::inform_queue() {
  Wire wire{.overhead = overhead_};
  const std::span<const LaneSlot> slots = lead().slots();
  const LaneSlot& slot = slots[kFirstBulkLane % slots.size()];
  if (slot.counters.segment_size > 0) {
    wire.packet_payload = slot.counters.segment_size;
    wire.packet_header = slot.counters.header_size;
  }
  const double with_headers = 1 + static_cast<double>(wire.packet_header) / wire.packet_payload;
  // TCP pauses for a round trip at each loss. That is no standing queue, and a drop would not shorten it.
  const Duration transit = transit_time(tuner_.measured());
  const Duration pause = transport_.in_use() == Transport::kTcp ? transit : 0s;
  queue_.set_conditions({.wire = wire,
                         .capacity = tuner_.measured().capacity * with_headers,
                         .is_full = health_.reputation().was_full_lately(),
                         .codel = {.target = 5ms + pause / 2, .interval = 100ms + transit + pause},
                         .transport = transport_.in_use()});
}

void Segment::apply_choices() {
  for (Carrier* carrier : carriers_) {
    carrier->assign({.leads = carrier == &lead(),
                     .activity = activity(),
                     .is_metered = is_metered(),
                     .may_warm_up = !is_frugal(),
                     .peer_takes_stamps = peer_has(kChoosesTransport),
                     .peer_needs = peer_needs_});
  }
  const Choices& choices = tuner_.choices();
  const Needs needs{static_cast<uint8_t>(choices.lanes_to_open()),
                    &lead() == &tcp_ ? choices.buffer.size : kIdleBuffer, tcp_.max_segment_size()};
  if (std::exchange(needs_sent_, needs) != needs) {
    push({.type = FrameType::kNeeds,
          .position = clock_of(context_.now),
          .body = encode(needs, context_.memory)});
  }
}

}  // namespace shortpipe::tunnel
