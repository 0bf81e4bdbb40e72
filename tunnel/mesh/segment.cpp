#include "tunnel/mesh/segment.hpp"

#include <fmt/core.h>

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

// The first fits IPv6's least MTU, and the second IPv4's.
constexpr uint16_t kSmallSegment = 1200;
constexpr uint16_t kSmallestSegment = 536;
constexpr Duration kSmallSegmentsFor = 1h;

Segment::Segment(Context& context, const Settings::Segment& settings)
    : context_(context),
      settings_(settings),
      id_(segment_id(settings.between[0], settings.between[1], settings.name)),
      queue_(context, settings.pinned.rate),
      tuner_(settings_.pinned, context.settings.abilities, context.now),
      measured_at_(context.now) {}

void Segment::reconfigure(const Settings::Segment& settings) {
  settings_ = settings;
  queue_.reconfigure(settings.pinned.rate);
}

bool Segment::up() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.lane != nullptr; });
}

std::string_view Segment::condition() const {
  if (!up()) return "down";
  if (silent_) return "silent";
  return reputation_.is_degraded() ? "degraded" : "up";
}

SegmentState Segment::state() const {
  const Measurements& measured = tuner_.measured();
  const Choices& choices = tuner_.choices();
  const auto capped = [&](Rate rate) { return std::min(rate, settings_.pinned.rate.value_or(rate)); };
  return {.id = id_,
          .peer = node_id(peer()),
          .up = up(),
          .breaks = breaks_,
          .min_rtt = measured.min_rtt,
          .transit_time = transit_time(measured),
          .capacity = capped(measured.capacity),
          .was_full = measured.was_full,
          .standby = settings_.standby,
          .silent = silent_,
          .degraded = reputation_.is_degraded(),
          .settling = reputation_.is_settling(),
          .speed = capped(reputation_.speed()),
          .loss = std::min(measured.loss, 1.0),
          .rtt = measured.rtt,
          .sending = measured.sending,
          .congestion = choices.congestion.name,
          .buffer = choices.buffer.left_to_kernel ? Bytes() : choices.buffer.size,
          .lanes = static_cast<uint8_t>(choices.lanes.count)};
}

uint16_t Segment::max_segment_size() const {
  const auto [less, more] = std::minmax(max_segment_size_, peer_needs_.max_segment_size);
  return less > 0 ? less : more;
}

unsigned Segment::bulk_lanes_wanted() const {
  return std::min(std::max<unsigned>(tuner_.choices().lanes_to_open(), peer_needs_.bulk_lanes),
                  kMaxBulkLanes);
}

Frame Segment::hello(uint8_t lane) const {
  const Settings& settings = context_.settings;
  const Hello hello{
      .segment = id_, .lane = lane, .incarnation = settings.incarnation, .started = settings.started};
  return {.type = FrameType::kHello, .body = encode(hello, context_.memory)};
}

std::optional<std::string> Segment::attach(Lane& lane, const Hello& hello) {
  if (hello.oldest_version > kProtocolVersion || hello.newest_version < kProtocolVersion) {
    return fmt::format("it speaks protocol versions {} to {}, and this node {}", hello.oldest_version,
                       hello.newest_version, kProtocolVersion);
  }
  if (hello.segment != id_) return "its network file does not have this segment under the same names";
  if (hello.lane >= slots_.size()) return "it opened too many lanes";

  if (hello.incarnation != peer_hello_.incarnation) {
    if (up() && hello.started < peer_hello_.started) return "a newer process has the same name";
    abort_lanes("the peer restarted");
    packet_order_ = {};
    peer_needs_ = {.receive_buffer = kIdleBuffer};
    peer_hello_ = hello;
  }
  Slot& slot = slots_[hello.lane];
  abort(slot, "the peer replaced the lane");
  if (!up()) breaks_ = ++context_.breaks;
  slot = {.lane = &lane, .counters = lane.measure(), .restarted_at = context_.now};
  tuner_.observe_round_trip(context_.now, slot.counters.rtt);
  heartbeat_.restart();
  if (&slot == &bulk_slot(kLead)) slot.warmed = warm_ups_[kLead].start(context_.now, tuner_);
  apply_choices();
  return std::nullopt;
}

void Segment::detach(Lane& lane) {
  const auto slot = std::ranges::find(slots_, &lane, &Slot::lane);
  if (slot != slots_.end()) forget(*slot);
}

void Segment::abort_lanes(const std::string& reason) {
  for (Slot& slot : slots_) abort(slot, reason);
}

void Segment::abort(Slot& slot, const std::string& reason) {
  if (slot.lane == nullptr) return;
  slot.lane->abort(reason);
  forget(slot);
}

void Segment::forget(Slot& slot) {
  slot = {};
  breaks_ = ++context_.breaks;
  ++context_.counters.lanes_broken;
  needs_sent_.reset();
  if (up()) return;
  silent_ = false;
  queue_.clear();
}

void Segment::push(Frame frame) {
  if (!up()) return;
  if (!frame.route.empty()) used_at_ = context_.now;
  queue_.push(std::move(frame));
}

void Segment::transmit(std::vector<FlowId>& served) {
  backlogged_ = shaped_ = padding_waits_ = false;
  if (queue_.empty()) {
    for (const size_t rank : {kLead, kSpare}) warm_up(rank);
    return;
  }
  Lane* const express = slots_[kExpressLane].lane;
  const bool express_alone = std::ranges::none_of(std::span(slots_).subspan(kFirstBulkLane), &Slot::lane);
  if (express != nullptr) fill(*express, true, express_alone, served);

  if (tuner_.choices().spare_lane && queue_.waits_for_lanes()) consider_spare();
  // The first lanes are filled first, which keeps them warm while there is little to send.
  unsigned left = tuner_.choices().lanes.count;
  for (size_t rank = 0; rank < kMaxBulkLanes; ++rank) {
    Slot& slot = bulk_slot(rank);
    if (slot.lane == nullptr) continue;
    if (queue_.waits_for_lanes()) resume(slot);
    fill(*slot.lane, express == nullptr || queue_.express_is_crowded(), true, served);
    if (--left == 0) break;
  }
  backlogged_ = queue_.waits_for_lanes();
  shaped_ = queue_.waits_for_rate();
}

std::optional<Time> Segment::deadline() const {
  return padding_waits_ ? context_.now + 1ms : queue_.deadline();
}

Segment::Slot& Segment::bulk_slot(size_t rank) {
  return slots_[kFirstBulkLane + (swapped_ && rank <= kSpare ? kSpare - rank : rank)];
}

void Segment::consider_spare() {
  const Slot& lead = bulk_slot(kLead);
  if (lead.lane != nullptr && bulk_slot(kSpare).warmed &&
      starts_burst(context_.now - lead.used_at, tuner_.measured()) &&
      lead.lane->measure().unacknowledged_packets > 0) {
    swapped_ = !swapped_;
  }
}

void Segment::resume(Slot& slot) {
  const Duration pause = context_.now - std::exchange(slot.used_at, context_.now);
  if (pause > tuner_.measured().min_rtt && keeps_warm(tuner_.measured(), tuner_.choices().congestion) &&
      should_restart_idle(slot.lane->measure())) {
    restart(slot);
  }
}

void Segment::restart(Slot& slot) const {
  slot.lane->restart_congestion_control();
  slot.restarted_at = context_.now;
}

void Segment::fill(Lane& lane, bool express, bool bulk, std::vector<FlowId>& served) {
  while (lane.has_room()) {
    std::optional<Frame> frame = express ? queue_.pop_express() : std::nullopt;
    if (!frame && bulk) frame = queue_.pop_bulk();
    if (!frame) break;
    if (frame->type == FrameType::kPacket) packet_order_.number(*frame);
    if (frame->type == FrameType::kData && frame->hop == 0) served.push_back(frame->flow);
    lane.send(*frame);
  }
  lane.flush();
}

void Segment::warm_up(size_t rank) {
  Lane* const lane = bulk_slot(rank).lane;
  WarmUp& warm_up = warm_ups_[rank];
  if (lane == nullptr || !warm_up.wanted(context_.now, tuner_)) return;
  const Frame padding = WarmUp::padding(context_.memory);
  while (lane->has_room()) {
    padding_waits_ = !queue_.admit(padding);
    if (padding_waits_ || !warm_up.spend(padding)) break;
    lane->send(padding);
  }
  lane->flush();
}

// It opens once loss has been seen, which is mostly under load, so its padding waits for a quiet moment.
void Segment::warm_spare() {
  Slot& spare = bulk_slot(kSpare);
  const Measurements& measured = tuner_.measured();
  if (spare.lane == nullptr || spare.warmed || measured.idle_for == 0s || measured.queueing_for > 0s) return;
  spare.warmed = warm_ups_[kSpare].start(context_.now, tuner_);
}

bool Segment::receive(Frame frame, std::vector<Frame>& ready) {
  heartbeat_.on_heard(context_.now);
  if (!frame.route.empty()) {
    if (frame.route[frame.hop] != id_) return false;
    used_at_ = context_.now;
  }
  switch (frame.type) {
    case FrameType::kPing:
      push({.type = FrameType::kPong, .position = frame.position});
      return true;
    case FrameType::kPong: {
      const auto clock = static_cast<uint64_t>(context_.now.time_since_epoch().count());
      if (frame.position > clock) return false;
      tuner_.observe_round_trip(context_.now, Duration(clock - frame.position));
      return true;
    }
    case FrameType::kPadding:
      return true;
    case FrameType::kNeeds: {
      const auto needs = decode<Needs>(frame.body);
      if (!needs) return false;
      peer_needs_ = *needs;
      apply_choices();
      return true;
    }
    case FrameType::kPacket:
      if (frame.route.empty()) return false;
      packet_order_.receive(std::move(frame), context_.now, ready);
      return true;
    default:
      ready.push_back(std::move(frame));
      return true;
  }
}

void Segment::tick(std::vector<Frame>& ready) {
  const Time now = context_.now;
  const Duration slowest_frame = transit_time(tuner_.measured());
  packet_order_.skip_gaps_older_than(now - 2 * slowest_frame - 500ms, ready);
  measure();
  check_health();
  if (!up()) return;
  apply_choices();
  if (tuner_.choices().spare_lane) warm_spare();
  if (keeps_warm(tuner_.measured(), tuner_.choices().congestion)) {
    for (Slot& slot : std::span(slots_).subspan(kFirstBulkLane)) {
      if (should_restart_busy(slot.counters, now - slot.restarted_at, tuner_.measured())) restart(slot);
    }
  }
  // A busy segment needs the round trip at every tick, to see its queue.
  if (heartbeat_.is_due(now, tuner_.measured().idle_for < 1s || now - used_at_ < 5s)) {
    heartbeat_.on_asked(now, tuner_.measured());
    push({.type = FrameType::kPing, .position = static_cast<uint64_t>(now.time_since_epoch().count())});
  }
}

void Segment::check_health() {
  const Time now = context_.now;
  if (now - shrunk_at_ > kSmallSegmentsFor) max_segment_size_ = 0;
  const bool hopeless = heartbeat_.is_hopeless(now);
  for (Slot& slot : slots_) {
    if (!hopeless && slot.progress.stuck_for(now) <= heartbeat_.give_up_after()) continue;
    shrink_packets_if_they_stall(slot);
    abort(slot, hopeless ? "the peer fell silent" : "its data stopped getting through");
  }
  const bool was_silent = std::exchange(silent_, up() && heartbeat_.is_overdue(now));
  if (silent_ && !was_silent) ++context_.counters.silences;
  reputation_.observe(now, up() && !silent_, tuner_.measured());
}

void Segment::shrink_packets_if_they_stall(const Slot& slot) {
  const bool is_small = slot.counters.segment_size <= kSmallSegment;
  if (!slot.progress.stuck_at_first_packet_over(is_small ? kSmallestSegment : kSmallSegment)) return;
  max_segment_size_ = is_small ? kSmallestSegment : kSmallSegment;
  shrunk_at_ = context_.now;
}

void Segment::measure() {
  Sample sample{.interval = context_.now - std::exchange(measured_at_, context_.now)};
  for (Slot& slot : slots_) {
    if (slot.lane == nullptr) continue;
    const LaneCounters counters = slot.lane->measure();
    slot.progress.observe(context_.now, slot.counters, counters);
    sample.add(std::exchange(slot.counters, counters), counters);
  }
  sample.backlogged = backlogged_;
  sample.shaped = shaped_;
  tuner_.observe(context_.now, sample);
  inform_queue(sample);
}

void Segment::inform_queue(const Sample& sample) {
  Wire wire{.overhead = sample.overhead / sample.interval};
  if (const LaneCounters& lane = slots_[kFirstBulkLane].counters; lane.segment_size > 0) {
    wire.packet_payload = lane.segment_size;
    wire.packet_header = lane.header_size;
  }
  const double with_headers = 1 + static_cast<double>(wire.packet_header) / wire.packet_payload;
  // A lane pauses for a round trip at each loss. That is no standing queue, and a drop would not shorten it.
  const Duration pause = transit_time(tuner_.measured());
  queue_.tick({.wire = wire,
               .capacity = tuner_.measured().capacity * with_headers,
               .is_full = reputation_.was_full_lately(),
               .codel = {.target = 5ms + pause / 2, .interval = 100ms + 2 * pause}});
}

void Segment::apply_choices() {
  const Choices& choices = tuner_.choices();
  const LaneSettings settings{
      choices.congestion.name,
      choices.buffer.left_to_kernel ? std::nullopt : std::optional(choices.buffer.size),
      std::clamp(peer_needs_.receive_buffer, kLeastBuffer, kMostBuffer),
      choices.unsent_limit,
      std::max(tuner_.measured().capacity * 1ms, 1_KiB),
      choices.pacing_limit};
  for (const Slot& slot : slots_) {
    if (slot.lane != nullptr) slot.lane->apply(settings);
  }
  const Needs needs{static_cast<uint8_t>(choices.lanes_to_open()), choices.buffer.size, max_segment_size_};
  if (std::exchange(needs_sent_, needs) != needs) {
    push({.type = FrameType::kNeeds, .body = encode(needs, context_.memory)});
  }
}

}  // namespace shortpipe::tunnel
