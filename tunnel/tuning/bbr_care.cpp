#include "tunnel/tuning/bbr_care.hpp"

#include <algorithm>

namespace shortpipe::tunnel {

bool keeps_warm(const Measurements& measured, const CongestionChoice& congestion) {
  return congestion.name == "bbr" && measured.min_rtt >= kShortRtt;
}

bool should_restart(const LaneCounters& lane) {
  // While BBR probes the round trip its window is tiny, and only the running instance knows the real one.
  return lane.unacknowledged_packets == 0 && lane.unsent == Bytes() && lane.window > 32_KiB;
}

std::optional<Rate> choose_pacing_limit(const Measurements& measured, const CongestionChoice& congestion) {
  if (congestion.name != "bbr") return std::nullopt;
  if (congestion.giving_way) return congestion.giving_way;
  if (measured.was_full) {
    // A queue that outlasts the draining is someone else's, and giving way to it would never end.
    const bool draining = measured.queueing_for > 0s && (measured.starting_up || measured.queueing_for < 1s);
    // The gain with which BBR probes after start-up still finds a rise in the link's rate.
    const double gain = draining ? 0.92 : 1.25;
    return measured.capacity * (gain / (1 - std::min(measured.line_loss, 0.5)));
  }
  const bool may_restart = keeps_warm(measured, congestion) && measured.busy_for < 300ms;
  return may_restart ? std::optional(measured.capacity * 4 + 100_mbit) : std::nullopt;
}

}  // namespace shortpipe::tunnel
