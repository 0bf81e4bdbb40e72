#include "tunnel/segment/segment.hpp"

// What a segment says of itself: to other nodes, to its dialler, and to people.
namespace shortpipe::tunnel {

Condition Segment::condition() const {
  if (!up()) return Condition::kDown;
  if (health_.is_silent()) return Condition::kSilent;
  return health_.reputation().is_degraded() ? Condition::kDegraded : Condition::kUp;
}

TransportState Segment::transport_state() const {
  const Fec fec = transport_.in_use() == Transport::kTcp ? Fec() : quic_.protection().current();
  return {transport_.in_use(), transport_.is_fallback(), static_cast<uint8_t>(fec.originals),
          static_cast<uint8_t>(fec.repairs)};
}

SegmentState Segment::state() const {
  const Measurements& measured = tuner_.measured();
  const Choices& choices = tuner_.choices();
  const Reputation& reputation = health_.reputation();
  const auto capped = [&](Rate rate) { return std::min(rate, settings_.pinned.rate.value_or(rate)); };
  // A fixed rate is there from the start, and no flow need feel its way up to it. Nor should one hope for
  // more than a low `rate`.
  const std::optional<Rate>& rate = settings_.pinned.rate;
  const bool rate_is_limit =
      rate && (choices.holds_rate() || (!measured.was_full && *rate < hoped_rate(measured.capacity)));
  const Rate promised = rate_is_limit ? *rate * (1 - std::min(measured.loss, 0.5)) : Rate();
  return {.id = id_,
          .peer = peer_id_,
          .up = up(),
          .breaks = breaks_,
          .min_rtt = measured.min_rtt,
          .transit_time = transit_time(measured),
          .capacity = capped(std::max(measured.capacity, promised)),
          .was_full = measured.was_full || rate_is_limit,
          .standby = settings_.standby || is_metered(),
          .silent = health_.is_silent(),
          .degraded = reputation.is_degraded(),
          .settling = reputation.is_settling() && !place_.is_dead_end,
          .speed = capped(reputation.speed()),
          .loss = std::min(measured.loss, 1.0),
          .rtt = measured.rtt,
          .sending = measured.sending,
          .congestion = choices.congestion.name,
          .buffer = choices.buffer.left_to_kernel ? Bytes() : choices.buffer.size,
          .lanes = static_cast<uint8_t>(choices.lanes.count),
          .transport_state = transport_state(),
          .metered = is_metered() && !settings_.standby,
          .shared_queue = queue_watch_.shared_queue};
}

SegmentSnapshot Segment::snapshot() const {
  const Choices& choices = tuner_.choices();
  return {.id = id_,
          .peer = peer(),
          .name = settings_.name,
          .standby = settings_.standby,
          .condition = condition(),
          .up_since = transport_.up_since(),
          .measured = tuner_.measured(),
          .tuning = {choices.congestion.name,
                     choices.buffer.left_to_kernel ? std::nullopt : std::optional(choices.buffer.size),
                     choices.lanes.count, transport_state()},
          .reasons = reasons(),
          .trouble = trouble(),
          .sharing = queue_.report(),
          .metered = is_metered(),
          .wire_sent = tcp_.wire_sent() + quic_.wire_sent(),
          .wire_received = tcp_.wire_received() + quic_.wire_received(),
          .inflow = inflow_.report(context_)};
}

bool Segment::take_change() {
  if (!std::exchange(may_have_changed_, false)) return false;
  const Choices& choices = tuner_.choices();
  const Summary summary{condition(), transport_.in_use(), transport_.is_fallback(), choices.congestion.name,
                        choices.lanes.count};
  return std::exchange(reported_, summary) != summary;
}

bool Segment::note_trouble(Transport transport, const std::string& why) {
  return std::exchange(transport == Transport::kQuic ? quic_trouble_ : tcp_trouble_, why) != why;
}

std::string Segment::trouble() const {
  if (transport_.is_fallback()) return quic_trouble_.empty() ? "no connection gets through" : quic_trouble_;
  if (up()) return "";
  if (!tcp_trouble_.empty()) return tcp_trouble_;
  if (needs_udp(settings_.pinned.transport) && !quic_trouble_.empty()) return quic_trouble_;
  if (breaks_ > 0) return "its lanes closed";
  return settings_.dials.empty() ? "waiting for it to dial" : "dialling " + settings_.dials;
}

std::string Segment::reasons() const {
  const bool shares = queue_watch_.shared_queue != SegmentId();
  std::string tuning = tuner_.choices().reasons() + (shares ? "; shares a queue with another segment" : "");
  if (!is_automatic() || !up()) return tuning;
  if (!tcp_.up()) return "QUIC, as TCP does not get through; " + tuning;
  if (!peer_has(kChoosesTransport)) return "TCP, as the neighbour runs an older release; " + tuning;
  if (is_resting()) return "TCP, as a metered segment at rest keeps no QUIC lane; " + tuning;
  if (!quic_.up() && !quic_trouble_.empty()) return "TCP, as UDP does not get through; " + tuning;
  return (quic_.up() ? transport_tuner_.reason() : "TCP, with no QUIC lane") + "; " + tuning;
}

LanePlan Segment::lane_plan() const {
  // Each direction's sender uses as many as it chose, so the dialler keeps the greater number open.
  const unsigned bulk_lanes = std::max<unsigned>(tuner_.choices().lanes_to_open(), peer_needs_.bulk_lanes);
  const auto [less, more] = std::minmax({tcp_.max_segment_size(), peer_needs_.max_segment_size});
  LanePlan plan{.tcp = transport_.tcp_wish(context_.now),
                .quic = transport_.quic_wish(context_.now),
                .tcp_lanes = 1 + (up() ? std::min(bulk_lanes, kMaxBulkLanes) : 1),
                .max_segment_size = less > 0 ? less : more,
                .rtt = measured().min_rtt,
                .longest_tcp_pause = is_resting() ? kLongestRestingRedialPause : kLongestRedialPause};
  for (size_t lane = 0; lane < plan.tcp_lanes; ++lane)
    plan.has_tcp_lane[lane] = tcp_.slots()[lane].lane != nullptr;
  return plan;
}

}  // namespace shortpipe::tunnel
