#include "tunnel/tuning/tuner.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace shortpipe::tunnel {
namespace {

// A busy segment as a fluid: what the tuner's choices would get from a path, a tick at a time.
class TunedPath : public testing::Test {
 protected:
  Rate rate = 100_mbit;
  Duration rtt = 50ms;
  double loss = 0;
  bool neighbour = false;  // an outside flow keeps the queue full, and takes as much as one lane
  bool shallow = false;    // there is no queue: what exceeds the rate is lost
  bool busy = true;
  std::optional<Rate> connection_cap;
  Pinned pinned;
  Abilities abilities{{"bbr", "cubic", "reno"}, true, 208_KiB};

  // Returns the share of the link that the last tick got.
  double run_for(Duration time) {
    if (!tuner_) tuner_.emplace(pinned, abilities, now_).observe_round_trip(now_, rtt);
    Sample sample;
    for (const Time end = now_ + time; now_ < end;) {
      const Choices before = choices();
      sample = busy ? busy_tick() : Sample{.interval = kStep};
      tuner_->observe(now_ += kStep, sample);
      tuner_->observe_round_trip(now_, busy ? sample.rtt : rtt);
      if (before.congestion.name != choices().congestion.name || before.lanes.count != choices().lanes.count)
        ++changes;
    }
    return (sample.delivered / kStep).bits_per_second / rate.bits_per_second;
  }
  const Choices& choices() const { return tuner_->choices(); }
  const Measurements& measured() const { return tuner_->measured(); }
  int changes = 0;

 private:
  static constexpr Duration kStep = 100ms;

  Sample busy_tick() {
    const double lanes = choices().lanes.count;
    const Bytes window = choices().buffer.left_to_kernel ? 3_MiB : choices().buffer.size * 2;
    const Rate by_window = window / (loss > 0 ? 2 * rtt : rtt);
    const Rate by_loss = choices().congestion.name == "bbr"
                             ? rate * (loss > 0.05 ? 0.4 : 3)
                             : Bytes{1448} * (1.22 / std::sqrt(loss + 1e-12)) / rtt;
    const Rate by_pacing = choices().pacing_limit.value_or(rate * 3);
    const Rate offered = std::min({by_window, by_loss, by_pacing, connection_cap.value_or(by_loss)}) * lanes;
    const Rate share = neighbour ? rate * (lanes / (lanes + 1)) : rate;
    const Rate sent = std::min(offered, share);
    const bool full = offered >= share;
    const Rate overflow = shallow ? offered + sent * -1 : Rate();
    const auto packets = static_cast<double>(((sent + overflow) * kStep).count) / 1448;
    // Alone on a full link, BBR queues only while it probes. A neighbour lets the queue drain now and then.
    const bool probing = ++ticks_ % 4 == 0;
    const double queue = neighbour ? (ticks_ % 50 == 0 ? 0 : 0.8) : (full && probing && !shallow ? 0.2 : 0);
    lost_ += static_cast<double>((overflow * kStep).count) / 1448 +
             packets * (loss + (neighbour && queue > 0 && probing ? 0.002 : 0));
    const double lost = std::floor(lost_);
    lost_ -= lost;
    return {.interval = kStep,
            .sent = sent * kStep + overflow * kStep,
            .delivered = sent * kStep * (1 - loss),
            .sent_packets = static_cast<uint64_t>(packets),
            .retransmitted_packets = static_cast<uint64_t>(lost),
            .backlogged = true,
            .rtt = scaled(rtt, 1 + queue),
            .buffer_limited = !full && offered == by_window * lanes ? kStep : 0s};
  }

  std::optional<Tuner> tuner_;
  Time now_{1h};
  int ticks_ = 0;
  double lost_ = 0;
};

TEST_F(TunedPath, LossWithoutQueueingGetsBbrOnOneLaneAndStaysThere) {
  rate = 1000_mbit;
  loss = 0.003;
  EXPECT_GT(run_for(10min), 0.99);
  EXPECT_EQ(choices().congestion.name, "bbr");
  EXPECT_EQ(choices().congestion.reason, "loss without queueing");
  EXPECT_EQ(changes, 0);
}

TEST_F(TunedPath, OnlyALossyLineWithNoSetCountOfLanesGetsASpare) {
  run_for(5s);
  EXPECT_EQ(choices().lanes_to_open(), 1);
  loss = 0.01;
  run_for(5s);
  EXPECT_EQ(choices().lanes_to_open(), 2);
  pinned.lanes = 1;
  run_for(1s);
  EXPECT_EQ(choices().lanes_to_open(), 1);
}

TEST_F(TunedPath, ASharedQueueGetsCubicAndNeverMoreLanes) {
  neighbour = true;
  run_for(2s);
  EXPECT_LT(choices().pacing_limit.value(), rate * 0.3);
  run_for(3s);
  EXPECT_EQ(choices().congestion.name, "cubic");
  EXPECT_NEAR(run_for(10min), 0.5, 0.01);
  EXPECT_EQ(changes, 1);
}

TEST_F(TunedPath, OneOverflowBetweenTwoSamplesIsNotTakenForALossyLine) {
  run_for(1s);
  loss = 0.02;
  run_for(100ms);
  loss = 0;
  neighbour = true;
  run_for(5s);
  EXPECT_EQ(choices().congestion.name, "cubic");
}

TEST_F(TunedPath, LossThatSetsInBringsBbrBack) {
  neighbour = true;
  run_for(10s);
  neighbour = false;
  loss = 0.01;
  EXPECT_GT(run_for(2s), 0.95);
  EXPECT_EQ(choices().congestion.name, "bbr");
}

TEST_F(TunedPath, HeavyLossAddsLanesUntilItPasses) {
  run_for(5s);
  loss = 0.1;
  EXPECT_GT(run_for(6s), 0.89);
  EXPECT_GT(choices().lanes.count, 1);
  loss = 0;
  run_for(40s);
  EXPECT_EQ(choices().lanes.count, 1);
}

TEST_F(TunedPath, OverflowOfAShortQueueIsNotTakenForALossyLine) {
  shallow = true;
  run_for(50s);
  EXPECT_GT(run_for(1s), 0.93);
  EXPECT_LT(measured().loss, 0.05);
  EXPECT_EQ(choices().lanes.count, 1);
  EXPECT_LE(changes, 2) << "one trial of a second lane, in case it is a policer";
}

TEST_F(TunedPath, BuffersFollowTheRateUpAndDown) {
  loss = 0.003;
  run_for(5s);
  EXPECT_EQ(choices().buffer.size, kIdleBuffer);
  rate = 5000_mbit;
  EXPECT_GT(run_for(1s), 0.99);
  EXPECT_GE(choices().buffer.size, rate * (2 * rtt));
  rate = 100_mbit;
  run_for(20s);
  EXPECT_LE(choices().buffer.size, 8_MiB);
  EXPECT_EQ(changes, 0);
}

TEST_F(TunedPath, BuffersFollowTheRoundTripUp) {
  rate = 1000_mbit;
  loss = 0.003;
  run_for(5s);
  rtt = 600ms;
  EXPECT_GT(run_for(5s), 0.99);
  run_for(1min);
  EXPECT_EQ(measured().min_rtt, 600ms);
  EXPECT_EQ(changes, 0);
}

TEST_F(TunedPath, BuffersShrinkWhenIdleAndAreBackAfterOneTick) {
  rate = 1000_mbit;
  loss = 0.003;
  run_for(5s);
  busy = false;
  run_for(30s);
  EXPECT_EQ(choices().buffer.size, kIdleBuffer);
  busy = true;
  EXPECT_GT(run_for(200ms), 0.99);
}

TEST_F(TunedPath, LanesMakeUpForBuffersThatCannotBeForced) {
  abilities.can_force_buffers = false;
  rate = 1000_mbit;
  loss = 0.003;
  EXPECT_GT(run_for(3s), 0.99);
  EXPECT_TRUE(choices().buffer.left_to_kernel);
  EXPECT_EQ(choices().lanes.count, 4);
}

TEST_F(TunedPath, LanesBeatAPolicerOfEachConnection) {
  connection_cap = 25_mbit;
  EXPECT_GT(run_for(20s), 0.99);
  EXPECT_EQ(choices().lanes.count, 4);
  EXPECT_EQ(choices().lanes.reason, "each connection is capped");
}

TEST_F(TunedPath, WhatTheFileSetsIsNeverChanged) {
  pinned = {"reno", 1_MiB, 3};
  loss = 0.1;
  run_for(1min);
  EXPECT_EQ(choices().congestion.name, "reno");
  EXPECT_EQ(choices().buffer.size, 1_MiB);
  EXPECT_EQ(choices().lanes.count, 3);
}

TEST_F(TunedPath, AFixedRateIsNeverChosenAndGetsLanesOnlyWhileItIsSet) {
  abilities.algorithms.emplace_back(kFixedRate);
  pinned.rate = rate;
  loss = 0.2;
  run_for(1min);
  EXPECT_EQ(choices().congestion.name, "bbr");

  pinned.congestion = kFixedRate;
  run_for(1s);
  EXPECT_EQ(choices().congestion.name, kFixedRate);
  EXPECT_EQ(choices().lanes.count, 8);
  EXPECT_EQ(choices().pacing_limit, rate);

  pinned.congestion.reset();
  run_for(1s);
  EXPECT_EQ(choices().congestion.name, "bbr");
  EXPECT_LT(choices().lanes.count, 8);
}

TEST_F(TunedPath, QuicHasBbrWithoutTheKernelAndOneLaneAtAnyLoss) {
  abilities.algorithms = {"reno"};
  pinned.transport = Transport::kQuic;
  loss = 0.2;
  run_for(1min);
  EXPECT_EQ(choices().congestion.name, "bbr");
  EXPECT_EQ(choices().lanes_to_open(), 1);
}

TEST_F(TunedPath, AKernelWithoutBbrGetsTheNextBestAndSaysSo) {
  abilities.algorithms = {"cubic", "reno"};
  run_for(1s);
  EXPECT_EQ(choices().congestion.name, "cubic");
  EXPECT_EQ(choices().congestion.reason, "BBR is not available");
}

}  // namespace
}  // namespace shortpipe::tunnel
