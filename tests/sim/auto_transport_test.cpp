#include <gmock/gmock.h>

#include "tests/sim/network.hpp"

namespace shortpipe::sim {
namespace {

using enum Transport;
using testing::HasSubstr;

constexpr uint64_t kEndless = uint64_t{1} << 50;

Transport sent_by(Network& network, size_t end) {
  return network.segment(0, end).tuning.transport_state.transport;
}

Rate upload_rate(Network& network, const Connection& connection, Duration time) {
  const uint64_t before = connection.server.received;
  network.run_for(time);
  return Bytes{connection.server.received - before} / time;
}

// The slowest of some fetches, after a download has shown the line's loss.
Duration slowest_fetch(Network& network, uint64_t size) {
  const Connection& first = network.connect(3'000'000, 3'000'000);
  network.run_until([&] { return first.over(); }, 30s);
  network.run_for(3s);
  Duration slowest{};
  for (int count = 0; count < 20; ++count) {
    const Connection& fetch = network.connect(100, size);
    slowest = std::max(slowest, network.run_until([&] { return fetch.client.received == size; }, 5s));
    network.run_for(300ms);
    EXPECT_TRUE(fetch.whole() && !fetch.client.corrupt);
  }
  return slowest;
}

TEST(AutoTransport, KeepsAFastCleanLinkOnTcp) {
  Network network({{.rate = 500_mbit, .transport = kAuto}});
  network.connect(kEndless, 0);
  network.run_for(3s);
  EXPECT_EQ(sent_by(network, 0), kTcp);
  EXPECT_THAT(network.segment(0, 0).reasons, HasSubstr("TCP for a fast link"));
  EXPECT_LT(network.sent_on(0, kQuicLane), 100'000);
}

TEST(AutoTransport, FollowsThePathFromFastToLossyToSlowAndBack) {
  Network network({{.rate = 400_mbit, .rtt = 10ms, .transport = kAuto}});
  const Connection& connection = network.connect(kEndless, 0);
  const auto comes_to = [&](Transport transport, Rate rate, double loss) {
    network.link(0).rate = rate;
    network.link(0).loss = loss;
    return network.run_until([&] { return sent_by(network, 0) == transport; }, 15s) < 15s;
  };
  EXPECT_TRUE(comes_to(kMixed, 400_mbit, 0.003));
  EXPECT_TRUE(comes_to(kQuic, 20_mbit, 0));
  EXPECT_TRUE(comes_to(kTcp, 400_mbit, 0));
  EXPECT_FALSE(connection.server.corrupt);
  EXPECT_EQ(network.counters(0).resent_bytes, 0);
}

TEST(AutoTransport, NeverMovesATransferOnAVeryLongPath) {
  Network network({{.rate = 400_mbit, .rtt = 600ms, .transport = kAuto}});
  network.connect(kEndless, 0);
  EXPECT_EQ(network.run_until([&] { return sent_by(network, 0) != kQuic; }, 8s), 8s);
}

TEST(AutoTransport, ChoosesForEachDirection) {
  Network network({{.rate = 20_mbit, .rtt = 5ms, .transport = kAuto}});
  network.connect(kEndless, 0);
  network.run_until([&] { return sent_by(network, 0) == kQuic; }, 5s);
  EXPECT_EQ(std::pair(sent_by(network, 0), sent_by(network, 1)), std::pair(kQuic, kTcp));
}

TEST(AutoTransport, GoesBackToTcpWhereUdpIsSlower) {
  Network network({{.rate = 40_mbit, .transport = kAuto, .udp_rate = 4_mbit}});
  const Connection& connection = network.connect(kEndless, 0);
  network.run_for(12s);
  EXPECT_GT(upload_rate(network, connection, 10s), 36_mbit);
  EXPECT_THAT(network.segment(0, 0).reasons, HasSubstr("faster on trial"));
}

TEST(AutoTransport, BlockedUdpIsNoFallback) {
  Network network({{.rate = 20_mbit, .loss = 0.05, .transport = kAuto}});
  const Connection& connection = network.connect(20'000'000, 0);
  network.run_for(2s);
  ASSERT_EQ(sent_by(network, 0), kQuic);
  network.link(0).blocks_udp = true;
  network.run_until([&] { return connection.over(); }, 30s);
  EXPECT_TRUE(connection.whole() && !connection.server.corrupt);
  EXPECT_EQ(network.segment(0, 0).tuning.transport_state, tunnel::TransportState{kTcp});
  EXPECT_EQ(network.counters(0).fallbacks, 0);
}

TEST(AutoTransport, DialsNoQuicToTheFirstRelease) {
  Network network({{.rate = 20_mbit, .loss = 0.05, .transport = kAuto, .hides_capabilities = true}});
  network.connect(kEndless, 0);
  network.run_for(5s);
  EXPECT_FALSE(network.has_lane(0, kQuicLane));
  EXPECT_THAT(network.segment(0, 0).reasons, HasSubstr("older release"));
}

TEST(AutoTransport, AFastSegmentDoesNotFloodAShapedOneBehindIt) {
  for (const Transport transport : {kAuto, kQuic}) {
    Network network({{.rtt = 10ms, .loss = 0.005, .transport = transport},
                     {.rate = 1_mbit, .rtt = 5ms, .shaped_to = Rate{950e3}, .transport = transport}});
    network.connect(kEndless, 0);
    uint64_t most = 0;
    network.run_until([&] { return most = std::max(most, network.memory_used(1)), false; }, 10s);
    EXPECT_LT(Bytes{most}, Rate{950e3} * 1s);
  }
}

TEST(ShortFlows, DoNotWaitForRepairs) {
  // On some seeds, one fetch loses more than its repairs make good.
  const auto slowest_on = [](Transport transport) {
    const Link link{.rate = 100_mbit, .rtt = 50ms, .loss = 0.05, .transport = transport};
    std::array<Duration, 5> by_seed{};
    for (uint64_t seed = 0; seed < by_seed.size(); ++seed) {
      Network network({link, link}, 512_MiB, seed + 1);
      by_seed.at(seed) = slowest_fetch(network, 100'000);
    }
    std::ranges::sort(by_seed);
    return by_seed[by_seed.size() / 2];
  };
  EXPECT_LT(slowest_on(kAuto), 2 * 100ms + 35ms);
  EXPECT_GT(slowest_on(kQuic), 2 * 100ms + 50ms);
}

TEST(ShortFlows, GoAtTheLinksRateBesideTcp) {
  Network network({{.rate = 400_mbit, .rtt = 100ms, .loss = 0.003, .transport = kAuto}});
  const Connection& bulk = network.connect(0, 100'000'000);
  network.run_until([&] { return bulk.over(); }, 30s);
  EXPECT_LT(slowest_fetch(network, 1'000'000), 100ms + 50ms);
  EXPECT_EQ(sent_by(network, 1), kMixed);
}

TEST(AutoTransport, ACrashStillTakesTheSegmentDownAtOnce) {
  Network network({{.transport = kAuto}});
  ASSERT_TRUE(network.has_lane(0, kQuicLane));
  for (const size_t lane : {0, 1}) network.break_lane(0, lane);
  EXPECT_FALSE(network.segment(0, 0).up());
}

TEST(ShortFlows, ArriveWholeWhenTheirRepairsAreNotEnough) {
  Network network({{.rate = 50_mbit, .loss = 0.01, .transport = kAuto}});
  slowest_fetch(network, 1000);
  network.link(0).loss = 0.3;
  const Connection& fetch = network.connect(100'000, 100'000);
  network.run_until([&] { return fetch.over(); }, 10s);
  EXPECT_TRUE(fetch.whole() && !fetch.client.corrupt && !fetch.server.corrupt);
  EXPECT_GT(network.counters(1).frames_repeated, 0);
  EXPECT_EQ(network.counters(1).resent_bytes, 0);
}

TEST(ShortFlows, GetNoRepairsOnACleanLink) {
  Network network({{.rate = 50_mbit, .transport = kAuto}});
  slowest_fetch(network, 100'000);
  EXPECT_EQ(network.counters(1).frames_protected + network.counters(1).repairs_sent, 0);
}

TEST(ShortFlows, SpendLittleOfAFullLinkOnRepairs) {
  Network network({{.rate = 20_mbit, .loss = 0.05, .transport = kAuto}});
  for (int count = 0; count < 400; ++count) {
    network.connect(100'000, 0);
    network.run_for(25ms);
  }
  EXPECT_GT(network.counters(0).frames_protected, 0);
  EXPECT_LT(network.counters(0).repairs_sent * 1200, network.sent_on(0, kQuicLane) / 12);
}

}  // namespace
}  // namespace shortpipe::sim
