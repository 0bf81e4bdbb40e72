#pragma once

#include <array>
#include <optional>

#include "base/units.hpp"

namespace shortpipe::tunnel {

// BBR for QUIC lanes, after its first version (Cardwell et al., 2016): it paces at the most that the path
// lately delivered, and holds two round trips of that in flight. Loss is no signal to slow down, and unlike
// the kernel's, it sends enough more to make up for what the line loses.
class Bbr {
 public:
  struct Acknowledgement {
    Time sent_at;  // the newest packet that it covers
    std::optional<Duration> rtt;
    Rate delivery;  // zero if it gave no sample
    Bytes delivered;
    Bytes in_flight;  // after it
  };

  void on_acknowledged(Time now, const Acknowledgement& ack);
  void on_lost(Bytes size) { tally_.lost += size.count; }
  // The sender had less to send than it might, so a low rate says nothing about the path.
  void on_starved(Time now) { starved_at_ = now; }
  // What the path is known to carry. It spares a new connection most of its start-up.
  void expect(Rate capacity) { expected_ = capacity; }

  Rate pacing_rate() const;
  Bytes window() const;
  bool is_starting_up() const { return phase_ == Phase::kStartUp; }
  bool is_probing_rtt() const { return phase_ == Phase::kProbeRtt; }

 private:
  enum class Phase { kStartUp, kDrain, kCruise, kProbeUp, kProbeDown, kProbeRtt };
  struct Tally {
    uint64_t delivered = 0;
    uint64_t lost = 0;
  };

  Rate delivery() const { return std::max(deliveries_[0], deliveries_[1]); }
  Rate sending() const;
  Duration min_rtt() const;
  void observe_rtt(Time now, Duration rtt);
  void end_round(Time now);
  void judge_start_up(Time now, bool overflowed);
  void advance_phase(Time now, Bytes in_flight);
  void enter(Phase phase, Time now);

  Phase phase_ = Phase::kStartUp;
  Time phase_began_;
  Rate expected_;
  std::array<Rate, 2> deliveries_;  // the most in this cycle of probing, and in the last
  Rate before_probe_;
  Time starved_at_;
  bool cycle_was_fed_ = false;

  std::optional<Duration> min_rtt_;
  Time min_rtt_seen_at_;
  Duration probed_rtt_{};

  Time round_began_;
  Duration round_rtt_ = Duration::max();  // its least
  bool round_was_fed_ = false;
  unsigned flat_rounds_ = 0;

  Tally tally_;
  std::array<std::optional<double>, 8> losses_;  // of the last rounds
  double line_loss_ = 0;
};

}  // namespace shortpipe::tunnel
