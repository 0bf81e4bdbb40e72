#pragma once

#include "tunnel/tuning/congestion_choice.hpp"

// BBR is made for a sender that always has data. A lane has it in bursts, and these decisions make up for
// that.
namespace shortpipe::tunnel {

// Whether the lanes are spared slow starts.
bool keeps_warm(const Measurements& measured, const CongestionChoice& congestion);

// For a lane that is about to send after a pause. BBR takes each short burst's rate for the link's, and a few
// bursts later paces at a tenth of it. Started afresh, it takes its rate from the window, which it keeps.
bool should_restart_idle(const LaneCounters& lane);

// For a lane that is busy, and whose BBR was started `age` ago. There are two reasons:
// - Loss can end start-up before the link has shown any limit, and from there BBR gains only a quarter in
//   eight round trips. The same holds when the link's rate has risen.
// - After ten seconds BBR all but stops for 200 ms, to see the round trip with no queue. If there is no queue
//   now, that would show nothing new. If there is one, the pause takes place, as other senders expect.
bool should_restart_busy(const LaneCounters& lane, Duration age, const Measurements& measured);

// While it repairs a loss, BBR sends only as much as is acknowledged. After a short burst that is little, so
// the next burst would wait a round trip. A transit node gets just such bursts, whenever the segment before
// it repairs a loss. So they take turns on two lanes, of which only one is ever fed.
bool wants_spare_lane(const Measurements& measured, const CongestionChoice& congestion);
bool starts_burst(Duration pause, const Measurements& measured);

// For each lane. In start-up, BBR sends at three times the rate that it knows, and a lane that is fed by
// another segment may never leave start-up. Unchecked, each of its bursts would overflow the link's queue.
// The limit also drains the queue that BBR keeps when it overrates the link, since the express lane waits in
// that too.
std::optional<Rate> choose_pacing_limit(const Measurements& measured, const CongestionChoice& congestion,
                                        unsigned lanes);

// For a shaped direction. The kernel's pacing leaves headers out, so at the same figure a lane can catch up
// with the shaper, but only by a few percent, and builds no queue on the link.
Rate pacing_limit_under(Rate rate, const std::optional<Rate>& for_link, const Measurements& measured);

}  // namespace shortpipe::tunnel
