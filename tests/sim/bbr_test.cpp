#include "tunnel/congestion/bbr.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "tunnel/schedule/pace.hpp"

namespace shortpipe::tunnel {
namespace {

// One sender and a link with a tail-drop queue, a packet at a time.
class BbrPath : public testing::Test {
 protected:
  struct Outcome {
    double of_limit = 0;
    double overflow = 0;  // the share of packets that found the queue full
    Duration mean_wait{};
  };

  Rate rate = 50_mbit;
  Duration rtt = 50ms;
  Duration queue = 50ms;
  double loss = 0;
  std::optional<Rate> supply;  // unset: there is always more to send

  Outcome run_for(Duration time) {
    const Bytes before = delivered_;
    sent_ = overflowed_ = 0;
    waited_ = {};
    for (const Time end = now_ + time; now_ < end; now_ += 250us) {
      for (; !flight_.empty() && flight_.front().known_at <= now_; flight_.pop_front())
        learn(flight_.front());
      while (pace_.allows(now_) && in_flight() < bbr_.window()) {
        if (!supplied_.allows(now_)) {
          bbr_.on_starved(now_);
          break;
        }
        send();
      }
    }
    const Rate goodput = Bytes{delivered_.count - before.count} / time;
    return {goodput.bits_per_second / (rate.bits_per_second * (1 - loss)),
            static_cast<double>(overflowed_) / sent_, waited_ / sent_};
  }

 private:
  static constexpr Bytes kPacket{1500};
  struct Packet {
    Time sent_at;
    Time known_at;
    bool lost = false;
    Bytes delivered_before;
    Time delivered_at;
  };

  Bytes in_flight() const { return {kPacket.count * flight_.size()}; }

  void send() {
    pace_.spend(now_, kPacket, bbr_.pacing_rate(), 1ms);
    if (supply) supplied_.spend(now_, kPacket, *supply, 0s);
    const Duration wait = std::max<Duration>(link_.paid_at() - now_, 0s);
    const bool overflows = wait > queue;
    if (!overflows) link_.spend(now_, kPacket, rate, 0s);
    ++sent_;
    overflowed_ += overflows ? 1 : 0;
    waited_ += wait;
    flight_.push_back({now_, now_ + wait + rtt, overflows || std::bernoulli_distribution(loss)(random_),
                       delivered_, flight_.empty() ? now_ : delivered_at_});
  }

  void learn(const Packet& packet) {
    if (packet.lost) return bbr_.on_lost(kPacket);
    delivered_ = delivered_ + kPacket;
    delivered_at_ = now_;
    const Rate delivery =
        Bytes{delivered_.count - packet.delivered_before.count} / (now_ - packet.delivered_at);
    bbr_.on_acknowledged(now_, {packet.sent_at, now_ - packet.sent_at, delivery, kPacket, in_flight()});
  }

  Time now_{1h};
  std::mt19937 random_{1};
  Bbr bbr_;
  Pace pace_;
  Pace link_;
  Pace supplied_;
  std::deque<Packet> flight_;
  Bytes delivered_;
  Time delivered_at_;
  int sent_ = 0;
  int overflowed_ = 0;
  Duration waited_{};
};

TEST_F(BbrPath, FillsACleanLinkWithLittleQueue) {
  queue = 500ms;
  run_for(1500ms);
  const Outcome outcome = run_for(25s);
  EXPECT_GT(outcome.of_limit, 0.96);
  EXPECT_LT(outcome.mean_wait, rtt / 4);
}

TEST_F(BbrPath, MakesUpForWhatTheLineLoses) {
  loss = 0.2;
  run_for(3s);
  const Outcome outcome = run_for(25s);
  EXPECT_GT(outcome.of_limit, 0.93);
  EXPECT_LT(outcome.overflow, 0.03);
}

TEST_F(BbrPath, DoesNotTakeItsOwnOverflowForTheLinesLoss) {
  queue = 2ms;
  run_for(3s);
  const Outcome outcome = run_for(25s);
  EXPECT_GT(outcome.of_limit, 0.9);
  EXPECT_LT(outcome.overflow, 0.05);
}

TEST_F(BbrPath, FollowsALinkThatChanges) {
  run_for(3s);
  rate = 10_mbit;
  run_for(5s);
  EXPECT_LT(run_for(5s).overflow, 0.01);
  rate = 100_mbit;
  run_for(4s);
  EXPECT_GT(run_for(3s).of_limit, 0.9);
  rtt = 200ms;
  run_for(15s);
  EXPECT_GT(run_for(5s).of_limit, 0.9);
}

TEST_F(BbrPath, RemembersTheRateThroughAQuietMinute) {
  run_for(3s);
  supply = Rate{100e3};
  run_for(65s);
  supply.reset();
  EXPECT_GT(run_for(1s).of_limit, 0.7);
}

}  // namespace
}  // namespace shortpipe::tunnel
