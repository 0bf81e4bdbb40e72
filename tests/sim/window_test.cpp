#include <gtest/gtest.h>

#include "tests/sim/network.hpp"

// Times here are simulated, so they are exact on any machine.
namespace shortpipe::sim {
namespace {

constexpr uint64_t kEndless = uint64_t{1} << 40;

double share_of(Rate rate, Network& network, const Program& reader, Duration time) {
  const uint64_t before = reader.received;
  network.run_for(time);
  return static_cast<double>(reader.received - before) / static_cast<double>((rate * time).count);
}

TEST(Window, FillsALossyChainWithinASecond) {
  Network network({{.loss = 0.003}, {.loss = 0.003}});
  const Connection& bulk = network.connect(kEndless, 0);
  network.run_for(1s);
  EXPECT_GT(share_of(100_mbit, network, bulk.server, 3s), 0.95);
}

TEST(Window, LetsANewFlowSendTwoMegabytesAtOnce) {
  Network network({{.rate = 1000_mbit, .rtt = 50ms}, {.rate = 1000_mbit, .rtt = 50ms}});
  const Connection& fetch = network.connect(100, 2'000'000, Opening::kEarly);
  EXPECT_LT(network.run_until([&] { return fetch.client.saw_end; }, 1s), 130ms);
}

TEST(SpareLane, TakesABurstThatOverlapsTheLastButNoPartOfABulkFlow) {
  Network network({{.rate = 200_mbit, .rtt = 100ms, .loss = 0.003}});
  const auto sent_during = [&](const auto& traffic) {
    const std::array before{network.sent_on(0, 1), network.sent_on(0, 2)};
    traffic();
    network.run_for(4s);
    return std::array{network.sent_on(0, 1) - before[0], network.sent_on(0, 2) - before[1]};
  };
  network.connect(100'000'000, 0);
  network.run_for(9s);

  const auto bursts = sent_during([&] {
    network.link(0).loss = 0.03;  // so that the first is surely still under repair
    network.connect(400'000, 0, Opening::kEarly);
    network.run_for(80ms);
    network.link(0).loss = 0.003;
    network.connect(400'000, 0, Opening::kEarly);
  });
  EXPECT_GT(std::ranges::min(bursts), 150'000);
  EXPECT_EQ(std::ranges::min(sent_during([&] { network.connect(50'000'000, 0, Opening::kEarly); })), 0);
}

TEST(Window, ShrinksWhenALaterSegmentSlowsDown) {
  Network network({Link(), Link()});
  const Connection& bulk = network.connect(kEndless, 0);
  network.run_for(3s);
  network.link(1).rate = 10_mbit;
  network.run_for(8s);
  EXPECT_LT(network.memory_used(1), (10_mbit * 500ms).count);
  EXPECT_GT(share_of(10_mbit, network, bulk.server, 3s), 0.95);
}

TEST(Window, GrowsWhenTheBottleneckWidens) {
  Network network({{}, {.rate = 10_mbit}});
  const Connection& bulk = network.connect(kEndless, 0);
  network.run_for(5s);
  network.link(1).rate = 100_mbit;
  network.run_for(1s);
  EXPECT_GT(share_of(100_mbit, network, bulk.server, 2s), 0.95);
}

TEST(Window, FollowsTheRoundTripUpAndDown) {
  Network network({{}, {.rate = 50_mbit}});
  const Connection& bulk = network.connect(kEndless, 0);
  network.run_for(2s);
  network.link(0).rtt = 600ms;
  network.run_for(6s);
  EXPECT_GT(share_of(50_mbit, network, bulk.server, 3s), 0.95);
  network.link(0).rtt = 10ms;
  network.run_for(5s);
  EXPECT_LT(network.memory_used(1), (50_mbit * 400ms).count);
}

TEST(Window, MakesRoomForLossThatSetsIn) {
  Network network({{.rtt = 200ms}, {.rtt = 200ms}});
  const Connection& bulk = network.connect(kEndless, 0);
  network.run_for(3s);
  network.link(0).loss = network.link(1).loss = 0.05;
  network.run_for(3s);
  EXPECT_GT(share_of(100_mbit, network, bulk.server, 5s), 0.95);
}

TEST(Window, HoldsBackTheSenderOfAStalledReaderAndNobodyElse) {
  Network network({Link(), Link()});
  Connection& stalled = network.connect(kEndless, 0);
  network.run_for(2s);
  stalled.server.read_rate = Rate();
  network.run_for(2s);
  const uint64_t sent = stalled.client.sent;
  EXPECT_LT(sent - stalled.server.received, (100_mbit * 500ms).count);

  const Connection& other = network.connect(kEndless, 0);
  network.run_for(1s);
  EXPECT_GT(share_of(100_mbit, network, other.server, 2s), 0.95);
  EXPECT_EQ(stalled.client.sent, sent);

  stalled.server.read_rate.reset();
  network.run_for(3s);
  EXPECT_GT(share_of(100_mbit, network, stalled.server, 2s), 0.45);
}

TEST(Window, FillsAShapedSegmentInTheMiddleAndKeepsItsQueueShort) {
  Network network({{}, {.shaped_to = 20_mbit}});
  const Connection& upload = network.connect(kEndless, 0);
  network.run_for(5s);
  EXPECT_NEAR(share_of(20_mbit, network, upload.server, 3s), 0.945, 0.01);
  EXPECT_LT(network.memory_used(1), (20_mbit * 400ms).count);
}

TEST(Window, SharesABottleneckInTheMiddleEqually) {
  Network network({{}, {.rate = 20_mbit}});
  std::vector<const Connection*> flows(10);
  for (auto& flow : flows) {
    flow = &network.connect(kEndless, 0);
    network.run_for(100ms);
  }
  network.run_for(3s);
  for (const Connection* flow : flows) EXPECT_NEAR(share_of(20_mbit, network, flow->server, 2s), 0.1, 0.015);
}

TEST(Window, ManyStalledReadersLeaveRoomForAFlowAtFullRate) {
  Network network({Link(), Link()}, 32_MiB);
  for (int count = 0; count < 100; ++count) {
    network.connect(kEndless, 0).server.read_rate = Rate();
    network.run_for(100ms);
  }
  for (size_t node = 0; node < 3; ++node) EXPECT_LT(network.memory_used(node), (20_MiB).count);
  const Connection& other = network.connect(kEndless, 0);
  network.run_for(2s);
  EXPECT_GT(share_of(100_mbit, network, other.server, 2s), 0.95);
}

TEST(Window, CountsWhatTinyWritesCostToHold) {
  Network network({Link()}, 16_MiB);
  for (int count = 0; count < 8; ++count) {
    Connection& trickle = network.connect(kEndless, 0);
    trickle.client.write_size = 1;
    trickle.server.read_rate = Rate();
  }
  network.run_for(20s);
  for (size_t node = 0; node < 2; ++node) EXPECT_LT(network.memory_used(node), (4_MiB).count);
}

}  // namespace
}  // namespace shortpipe::sim
