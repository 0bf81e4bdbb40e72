#include "tunnel/schedule/scheduler.hpp"

#include "tunnel/ip/super_packet.hpp"

namespace shortpipe::tunnel {
namespace {

// An express frame goes while the one before is still being paid for, and the bulk frames make up for it.
constexpr Duration kExpressLead = 5ms;
// How far a light frame may run ahead of its class's ceiling, which is lower than the link's rate.
constexpr Duration kLightLead = 20ms;
// On a fast link, frames leave in batches, and not each on its own timer.
constexpr Duration kShortestSleep = 250us;
// Control frames take a little of the rate before any class does.
constexpr double kLeftForClasses = 0.99;
constexpr Rate kLeastRate{8e3};
constexpr Duration kLightCredit = 100ms;
// A few ACKs go ahead of other express frames, as they mostly came first. A backlog of them goes after.
constexpr size_t kFewAcks = 16;

}  // namespace

Scheduler::Scheduler(Context& context, std::optional<Rate> rate)
    : context_(context), ticked_at_(context.now) {
  reconfigure(rate);
}

void Scheduler::reconfigure(std::optional<Rate> rate) {
  shaper_.rate = rate;
  std::vector<TrafficClass> wanted{TrafficClass()};
  for (const TrafficClass& settings : context_.settings.classes)
    (class_id(settings.name) == ClassId() ? wanted.front() : wanted.emplace_back()) = settings;

  std::vector<std::unique_ptr<ClassQueue>> before = std::exchange(classes_, {});
  for (const TrafficClass& settings : wanted) {
    const ClassId id = class_id(settings.name);
    const auto kept = std::ranges::find_if(before, [&](const auto& old) { return old && old->id == id; });
    ClassQueue& own = *classes_.emplace_back(
        kept != before.end() ? std::move(*kept) : std::make_unique<ClassQueue>(context_, parameters_));
    own.settings = settings;
    own.id = id;
    own.turn = 0;
  }
  const auto sort_anew = [this](ClassQueue& from) {
    for (FairQueue* queue : {&from.frames, &from.packets}) {
      for (Frame& frame : queue->take_all()) queue_for(class_of(frame.account), frame).push(std::move(frame));
    }
  };
  // The frames of a class that is new to this node were in `default`.
  sort_anew(*classes_.front());
  for (const auto& gone : before) {
    if (gone) sort_anew(*gone);
  }
  apportion();
}

void Scheduler::set_conditions(const Conditions& conditions) {
  conditions_ = conditions;
  shaper_.wire = parameters_.wire = conditions.wire;
  parameters_.codel = conditions.codel;
  apportion();
}

void Scheduler::tick() {
  const Duration interval = context_.now - std::exchange(ticked_at_, context_.now);
  for (const auto& own : classes_) own->tick(std::max(interval, 1us));
  talkers_.tick(context_.now);
}

// Turns the classes' settings into rates.
void Scheduler::apportion() {
  const Rate whole = whole_ = std::max(shaper_.rate.value_or(conditions_.capacity), kLeastRate);
  const Duration frame_time = scaled(1s, 8.0 * kLeastFullData / whole.bits_per_second);
  Rate promised;
  for (const auto& own : classes_) {
    const std::optional<Portion>& max = own->settings.max;
    own->max.reset();
    // No ceiling as a share until the link's rate is known, or it would stop that from being measured.
    if (max && (knows_whole() || !max->is_share())) own->max = std::max(max->of(whole), kLeastRate);
    own->credit = std::clamp<Duration>(3 * frame_time, 15ms, 500ms);
    own->min = own->settings.min.of(whole);
    promised = promised + own->min;
  }
  // If the guarantees add up to more than the link has, each shrinks by the same factor.
  const Rate available = (shaper_.rate ? shaper_.rate_for_frames() : whole) * kLeftForClasses;
  const double taken = promised.bits_per_second / std::max(available.bits_per_second, 1.0);
  for (const auto& own : classes_) own->min = own->min * (1 / std::max(taken, 1.0));

  light_rate_ = whole * std::clamp(1 - taken, 1.0 / 64, 1.0 / 4);
  // A turn lasts a millisecond, so that a sparse flow soon gets its own.
  parameters_.quantum = std::clamp<int64_t>(static_cast<int64_t>((whole * 1ms).count), 1500, 16 * 1024);
}

// A class that this node's file lacks counts as `default`.
ClassQueue& Scheduler::class_of(const Account& account) const {
  const auto found = std::ranges::find(classes_, account.traffic_class, &ClassQueue::id);
  return found != classes_.end() ? **found : *classes_.front();
}

bool Scheduler::waits_apart(const Frame& frame) const {
  return frame.goes_in_datagram() && conditions_.transport == Transport::kMixed;
}

FairQueue& Scheduler::queue_for(ClassQueue& own, const Frame& frame) const {
  return waits_apart(frame) ? own.packets : own.frames;
}

void Scheduler::push(Frame frame) {
  // A probe keeps its place behind the MOVE that it follows.
  const bool merges =
      frame.type == FrameType::kArrived || (frame.type == FrameType::kAck && !frame.has(kProbe));
  if (merges && acks_.push(frame, context_.memory)) return;
  if (frame.carries_payload() || frame.has(kLight)) {
    ClassQueue& own = class_of(frame.account);
    if (!may_overtake(own, frame)) {
      if (frame.type == FrameType::kPacket) return push_in_pieces(own, std::move(frame));
      return queue_for(own, frame).push(std::move(frame));
    }
    charge(own, frame, 0s);
  }
  push_express(std::move(frame));
}

void Scheduler::push_express(Frame frame) {
  express_bytes_ += frame.wire_size();
  (waits_apart(frame) ? express_packets_ : express_).push_back(std::move(frame));
}

// Any host can make its traffic light by spreading it over many flows. So while others wait, it is rationed.
bool Scheduler::may_overtake(ClassQueue& own, const Frame& frame) {
  const Time now = context_.now;
  if (!frame.has(kLight) || express_is_crowded() || own.open_at() > now + kLightLead) return false;
  if (!has_bulk() && shaper_.open_at() <= now) return true;

  Pace& host = light_by_host_[hash_of({static_cast<uint32_t>(frame.account.host)}) % kHostBuckets];
  const bool is_owed = own.is_owed(now);
  const bool shares_ceiling = own.max && own.bytes() > 0;
  if (!host.allows(now) || !(is_owed || light_.allows(now)) || (shares_ceiling && !own.light.allows(now)) ||
      queue_for(own, frame).backlog(frame.account.host, frame.flow) > 0)
    return false;
  const Bytes size = shaper_.wire.size_of(frame.wire_size());
  host.spend(now, size, (shares_ceiling ? std::min(whole_, *own.max) : whole_) * (1.0 / 16), kLightCredit);
  if (!is_owed) light_.spend(now, size, light_rate_, kLightCredit);
  if (shares_ceiling) own.light.spend(now, size, *own.max * 0.25, kLightCredit);
  return true;
}

std::optional<size_t> Scheduler::frame_limit(const Account& account) const {
  const std::optional<Rate>& ceiling = class_of(account).max;
  if (!ceiling && !shaper_.rate) return std::nullopt;
  const Rate least = ceiling ? std::min(*ceiling, shaper_.rate.value_or(*ceiling)) : *shaper_.rate;
  return std::max((least * 1ms).count, kLeastFullData);
}

void Scheduler::charge_for_bond(const Account& account, size_t body_size) {
  ClassQueue& own = class_of(account);
  const Bytes size = shaper_.wire.size_of(Frame::kFixedHeaderSize + body_size);
  own.frames.charge(account.host, size);
  // A share of each segment already adds up to that share of the sum.
  if (own.settings.max && !own.settings.max->is_share()) own.charge_ceiling(context_.now, size);
}

// A whole super-packet would hold a slow link, and all that waits for it, for tens of milliseconds. In
// datagrams, one loss would cost all of it.
void Scheduler::push_in_pieces(ClassQueue& own, Frame packet) {
  FairQueue& queue = queue_for(own, packet);
  if (packet.is_sealed()) return queue.push(std::move(packet));
  const Slice body = packet.body;
  const SuperPacket whole(body.view());
  const size_t most =
      conditions_.transport != Transport::kTcp ? 0 : frame_limit(packet.account).value_or(body.size());
  if (whole.pieces() == 1 || body.size() <= most) return queue.push(std::move(packet));
  for (Slice& part : whole.cut(Bytes{most}, context_.memory)) {
    packet.body = std::move(part);
    queue.push(packet);
  }
}

std::optional<Frame> Scheduler::pop_express(FrameKinds kinds) {
  const bool takes_packet = kinds.packets && !express_packets_.empty();
  const bool takes_frame = kinds.frames && !express_.empty();
  if (shaper_.open_at() > context_.now + kExpressLead) return std::nullopt;
  const bool is_acks_turn = acks_.size() <= kFewAcks || (!takes_packet && !takes_frame);
  if (kinds.frames && acks_.size() > 0 && is_acks_turn && acks_open_at() <= context_.now) return pop_ack();
  if (!takes_packet && !takes_frame) return std::nullopt;
  std::deque<Frame>& line = takes_packet ? express_packets_ : express_;
  Frame frame = std::move(line.front());
  line.pop_front();
  express_bytes_ -= frame.wire_size();
  shaper_.charge(context_.now, shaper_.wire.size_of(frame.wire_size()));
  return frame;
}

// Downloads on a wide link can bring more ACKs than a thin way back carries. Held back, they merge.
Time Scheduler::acks_open_at() const { return knows_whole() && has_bulk() ? ack_pace_.paid_at() : Time(); }

Frame Scheduler::pop_ack() {
  Frame ack = acks_.pop();
  const Bytes size = shaper_.wire.size_of(ack.wire_size());
  if (knows_whole() && has_bulk())
    ack_pace_.spend(context_.now, size, (shaper_.rate ? shaper_.rate_for_frames() : whole_) * 0.5,
                    kLightLead);
  shaper_.charge(context_.now, size);
  return ack;
}

Rate Scheduler::flooding_rate() const {
  return knows_whole() ? whole_ * (has_bulk() ? 0.125 : 0.5) : std::max(whole_ * 0.125, 10_mbit);
}

std::optional<Frame> Scheduler::pop_bulk(FrameKinds kinds) {
  if (shaper_.open_at() > context_.now) return std::nullopt;
  while (ClassQueue* own = next_class(kinds)) {
    std::optional<FairQueue::Waiting> next = own->pop(kinds);
    if (!next) continue;
    charge(*own, next->frame, context_.now - next->since);
    shaper_.charge(context_.now, shaper_.wire.size_of(next->frame.wire_size()));
    return std::move(next->frame);
  }
  return std::nullopt;
}

bool Scheduler::admit(const Frame& frame) {
  if (shaper_.open_at() > context_.now) return false;
  shaper_.charge(context_.now, shaper_.wire.size_of(frame.wire_size()));
  return true;
}

ClassQueue* Scheduler::next_class(FrameKinds kinds) const {
  const auto rank = [&](const ClassQueue& own) {
    return std::tuple(!own.is_owed(context_.now), own.settings.priority, own.turn);
  };
  ClassQueue* best = nullptr;
  for (const auto& own : classes_) {
    if (own->bytes(kinds) == 0 || own->open_at() > context_.now) continue;
    if (best == nullptr || rank(*own) < rank(*best)) best = own.get();
  }
  return best;
}

void Scheduler::charge(ClassQueue& own, const Frame& frame, Duration waited) {
  const Bytes size = shaper_.wire.size_of(frame.wire_size());
  if (!own.is_owed(context_.now)) {
    // Start-time fair queueing: a class that has been idle gets no credit for it.
    uint64_t& present = turns_.at(own.settings.priority);
    present = std::max(present, own.turn);
    own.turn = present + size.count;
  }
  own.charge(context_.now, size, waited);
  talkers_.add(frame.account.host, size);
}

bool Scheduler::has_bulk() const {
  return std::ranges::any_of(classes_, [](const auto& own) { return own->bytes() > 0; });
}

bool Scheduler::waits_for_lanes(FrameKinds kinds) const {
  return shaper_.open_at() <= context_.now && next_class(kinds) != nullptr;
}

std::optional<Time> Scheduler::deadline() const {
  std::optional<Time> earliest;
  const auto consider = [&](Time time) {
    if (time > context_.now) earliest = std::min(time, earliest.value_or(time));
  };
  if (express_bytes_ > 0) consider(shaper_.open_at() - kExpressLead);
  if (acks_.size() > 0) consider(std::max(acks_open_at(), shaper_.open_at() - kExpressLead));
  for (const auto& own : classes_) {
    if (own->bytes() > 0) consider(std::max(own->open_at(), shaper_.open_at()));
  }
  return earliest ? std::max(*earliest, context_.now + kShortestSleep) : earliest;
}

size_t Scheduler::backlog(const Account& account, const FlowId& flow) const {
  const ClassQueue& own = class_of(account);
  return own.frames.backlog(account.host, flow) + own.packets.backlog(account.host, flow);
}

void Scheduler::cancel(const Account& account, const FlowId& flow, uint64_t offset, const Route* only_on) {
  ClassQueue& own = class_of(account);
  for (FairQueue* queue : {&own.frames, &own.packets}) queue->cancel(account.host, flow, offset, only_on);
}

void Scheduler::clear() {
  express_.clear();
  acks_ = {};
  express_packets_.clear();
  express_bytes_ = 0;
  for (const auto& own : classes_) {
    own->frames.take_all();
    own->packets.take_all();
  }
}

SharingReport Scheduler::report() const {
  SharingReport report{.rate = shaper_.rate, .busiest_hosts = talkers_.report(context_.hosts)};
  for (const auto& own : classes_) report.classes.push_back(own->report());
  return report;
}

}  // namespace shortpipe::tunnel
