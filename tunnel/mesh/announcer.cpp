#include "tunnel/mesh/announcer.hpp"

#include <ranges>

namespace shortpipe::tunnel {
namespace {

bool differ(double a, double b, double noise) { return std::abs(a - b) > std::min(a, b) / 4 + noise; }
bool differ(Rate a, Rate b) { return differ(a.bits_per_second, b.bits_per_second, 100e3); }
bool differ(Duration a, Duration b, Duration noise) {
  return differ(to_seconds(a), to_seconds(b), to_seconds(noise));
}

// Windows need measurements only roughly, and every announcement crosses every segment.
bool matters_to_windows(const SegmentState& before, const SegmentState& now) {
  return before.was_full != now.was_full ||
         before.transport_state.transport != now.transport_state.transport ||
         differ(before.capacity, now.capacity) || differ(before.min_rtt, now.min_rtt, 1ms) ||
         differ(before.transit_time, now.transit_time, 5ms);
}

// A quiet segment has only its heartbeats to measure, and those are few and noisy.
bool matters_to_routes(const SegmentState& before, const SegmentState& now, bool is_quiet) {
  return differ(before.speed, now.speed) || differ(before.min_rtt, now.min_rtt, 5ms) ||
         differ(before.loss, now.loss, is_quiet ? 0.01 : 0.001);
}

bool matters_to_people(const SegmentState& before, const SegmentState& now, bool is_quiet) {
  const double sending = std::max(before.sending, now.sending).bits_per_second;
  const bool rate_differs =
      std::abs(before.sending.bits_per_second - now.sending.bits_per_second) > sending / 20 + 20e3;
  // A quiet segment's rate is that of the announcements, which must not cause more of them.
  return (rate_differs && (!is_quiet || now.sending < before.sending)) ||
         (!is_quiet && differ(before.rtt, now.rtt, 2ms)) || matters_to_routes(before, now, is_quiet) ||
         before.congestion != now.congestion || before.buffer != now.buffer || before.lanes != now.lanes ||
         before.transport_state != now.transport_state;
}

}  // namespace

Announcer::Announcer(Context& context, const std::map<SegmentId, Segment>& segments, const Topology& topology,
                     const Keyring& keyring, Flooding& flooding)
    : context_(context),
      segments_(segments),
      topology_(topology),
      keyring_(keyring),
      flooding_(flooding),
      namesakes_(context, topology) {
  flooding.on_own_name = [this](const StateUpdate& rival) { outbid(namesakes_.on_state(rival, sequence_)); };
}

NodeState Announcer::next_state() {
  const Settings& settings = context_.settings;
  return {self_,
          settings.incarnation,
          settings.started,
          ++sequence_,
          {capability_record(self_, context_.capabilities(), settings.release.packed())},
          context_.leaving,
          settings.file_digest};
}

SegmentState Announcer::state_of(const Segment& segment) const {
  SegmentState state = segment.state();
  if (!state.up) return state;
  const NodeState* peer = topology_.find(state.peer);
  const std::span<const PublicKey> keys = keyring_.keys_of(state.peer);
  if (!segment.peer_has(kSigns)) {
    state.peer_key = KeyHint::kNone;
  } else if (!keys.empty()) {
    state.peer_key = hint_of(peer != nullptr ? peer->signer.value_or(keys.front()) : keys.front());
  }
  return state;
}

void Announcer::announce_all() {
  NodeState state = next_state();
  for (const auto& [id, segment] : segments_) state.segments.push_back(state_of(segment));
  flooding_.publish(std::move(state), true);
  figures_at_ = context_.now;
}

void Announcer::announce_breaks() {
  if (announced().has(kHoldsVirtualIp) != context_.holds_virtual_ip) announce_all();
  if (std::pair(breaks_, leaving_) == std::pair(context_.breaks, context_.leaving)) return;
  breaks_ = context_.breaks;
  leaving_ = context_.leaving;
  announce_changes({});
}

// The more nodes there are, the less often each tells its measurements, so a segment's load stays the same.
void Announcer::tick() {
  outbid(namesakes_.tick(sequence_));
  const Duration since = context_.now - figures_at_;
  const Duration pace = 25ms * static_cast<int64_t>(topology_.states().size());
  const bool is_due = since >= std::max<Duration>(2 * pace, 1s);
  const auto has_dashboard = [](const NodeState& state) { return !state.has(kNeedsNoFigures); };
  announce_changes(
      {.windows = since >= pace / 2,
       .routes = is_due,
       .people = is_due && std::ranges::any_of(std::views::values(topology_.states()), has_dashboard)});
}

void Announcer::announce_changes(const Audience& audience) {
  std::vector<SegmentState> changed;
  auto before = announced().segments.begin();  // the capabilities, and then each of `segments_`
  for (const auto& [id, segment] : segments_) {
    ++before;
    const bool is_quiet = segment.is_quiet();
    SegmentState now = state_of(segment);
    if (before->shape() != now.shape()) {
      changed.push_back(std::move(now));
    } else if ((audience.windows && !is_quiet && matters_to_windows(*before, now)) ||
               (audience.routes && !segment.place().is_dead_end &&
                matters_to_routes(*before, now, is_quiet)) ||
               (audience.people && matters_to_people(*before, now, is_quiet))) {
      changed.push_back(std::move(now));
      figures_at_ = context_.now;
    }
  }
  if (changed.empty() && announced().leaving == context_.leaving) return;
  NodeState state = next_state();
  std::ranges::move(changed, std::back_inserter(state.segments));
  flooding_.publish(std::move(state), false);
}

void Announcer::outbid(std::optional<uint64_t> sequence) {
  if (!sequence) return;
  sequence_ = std::max(sequence_, *sequence);
  announce_all();
}

}  // namespace shortpipe::tunnel
