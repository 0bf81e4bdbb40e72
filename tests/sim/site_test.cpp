#include <gtest/gtest.h>

#include "tests/sim/hosts.hpp"
#include "tests/sim/seeds.hpp"

//   0 == 1 ==,== 2        2 and 3 are the site
//            `== 3
namespace shortpipe::sim {
namespace {

using namespace tunnel;

constexpr uint64_t kEndless = uint64_t{1} << 40;

struct TwoEdges {
  explicit TwoEdges(uint64_t seed = 1)
      : network({{.rate = 10_mbit, .rtt = 20ms},
                 {.rate = 10_mbit, .rtt = 20ms},
                 {.rate = 10_mbit, .rtt = 20ms, .ends = {{1, 3}}}},
                64_MiB, seed) {
    network.file.site = {2, 3};
    network.reload_all();
  }

  // Which of them a new flow reaches, within a second.
  size_t taker() {
    const std::vector<size_t> before = network.dials_by_node;
    const Connection& connection = network.connect(10, 10);
    network.run_until([&] { return connection.over(); }, 1s);
    EXPECT_TRUE(connection.whole());
    return std::ranges::mismatch(before, network.dials_by_node).in1 - before.begin();
  }

  Network network;
};

struct Site : TwoEdges, testing::Test {};

TEST_F(Site, NewFlowsGoToTheFirstThatIsUpOrToTheHolderOfTheVirtualIp) {
  EXPECT_EQ(taker(), 2);
  network.node(3).set_holds_virtual_ip(true);
  network.run_for(100ms);
  EXPECT_EQ(taker(), 3);
  network.node(3).leave();
  network.run_for(100ms);
  EXPECT_EQ(taker(), 2);
  network.restart(3, 100ms);
  network.run_for(1s);
  network.restart(2, 1h);
  network.run_for(100ms);
  EXPECT_EQ(taker(), 3);
}

TEST_F(Site, FlowsAreSpreadIfAllMasquerade) {
  network.file.masquerades = true;
  network.reload_all();
  for (int left = 200; left > 0; --left) network.connect(1, 1);
  network.run_for(1s);
  EXPECT_NEAR(network.dials_by_node[2], 100, 30);
  EXPECT_EQ(network.dials_by_node[2] + network.dials_by_node[3], 200);
}

TEST_F(Site, TheFlowsOfAnEdgeThatFallsSilentAreResetPromptly) {
  const Connection& out = network.connect(kEndless, kEndless);
  const Connection& in = network.connect(kEndless, kEndless, Opening::kConfirmed, {{2, 0}});
  network.run_for(1s);
  network.link(1).black_hole = {true, true};
  EXPECT_LT(network.run_until([&] { return out.client.was_reset && in.server.was_reset; }, 1min), 4s);
  EXPECT_EQ(taker(), 3);
}

TEST_F(Site, ButNotThoseOfOneThatHandsOverOrSharesAFailedTransitNode) {
  const Connection& connection = network.connect(kEndless, kEndless);
  network.run_for(1s);
  network.hand_over(2, 500ms);
  network.run_for(5s);
  network.restart(1, 10s);
  network.run_for(15s);
  EXPECT_FALSE(connection.client.closed || connection.server.closed);
}

TEST_F(Site, AConversationKeepsItsEdgeUntilThatDies) {
  Hosts hosts(network);
  EXPECT_TRUE(hosts.passes(0, 2));
  network.node(3).set_holds_virtual_ip(true);
  network.run_for(100ms);
  EXPECT_TRUE(hosts.passes(0, 2));
  EXPECT_EQ(network.last_delivered_by, 2);
  network.restart(2, 1h);
  network.run_for(100ms);
  EXPECT_TRUE(hosts.passes(0, 2));
  EXPECT_EQ(network.last_delivered_by, 3);
}

TEST_F(Site, AReplyThatReachesTheOtherEdgePassesTheRulesAndAStrangerDoesNot) {
  Hosts hosts(network,
              {{.match = {.from_nodes = {name_of(0)}}, .mode = Mode::kSplit}, {.mode = Mode::kReject}});
  EXPECT_TRUE(hosts.passes(0, 2, 1000, 7));
  for (const uint16_t port : {7, 8}) {
    hosts.send(3, hosts.make(2, 0, port, 1000));
    network.run_for(500ms);
    EXPECT_EQ(hosts.arrived, 2) << port;
  }
  EXPECT_EQ(network.counters(3).packets_to_partner, 2);
}

// One of the two edges is always up, or about to be.
TEST(Chaos, EveryStreamToASiteArrivesWholeOrIsReset) {
  for (const uint64_t seed : seeds(4)) {
    TwoEdges site(seed);
    Network& network = site.network;
    std::mt19937_64& random = network.random();
    network.file.masquerades = seed % 2 == 0;
    network.reload_all();
    std::vector<const Connection*> connections;
    const bool kills = seed % 4 < 2;
    const size_t victim = 2 + random() % 2;
    for (int round = 0; round < 20; ++round) {
      const size_t edge = 2 + random() % 2;
      const uint64_t upload = random() % 200'000;
      connections.push_back(
          &network.connect(upload, random() % 200'000, Opening::kConfirmed,
                           round % 3 == 0 ? std::array<size_t, 2>{edge, 0} : std::array<size_t, 2>{0, edge}));
      network.run_for(1ms * (random() % 300));
      const uint64_t fault = random() % 8;
      if (fault == 0) network.node(edge).set_holds_virtual_ip(random() % 2 == 0);
      if (fault == 1 && round % 2 == 0)
        network.hand_over(random() % 2 == 0 ? 0 : edge, 1ms * (random() % 200));
      if (fault == 2 && kills) network.restart(victim, random() % 2 == 0 ? Duration(1h) : 300ms);
    }
    network.run_until([&] { return std::ranges::all_of(connections, &Connection::over); }, 20s);
    for (const Connection* connection : connections) {
      EXPECT_TRUE(connection->over() && connection->dials <= 1) << "seed " << seed;
      EXPECT_FALSE(connection->client.corrupt || connection->server.corrupt) << "seed " << seed;
      EXPECT_TRUE(connection->whole() ||
                  (kills && (connection->client.was_reset || connection->server.was_reset)))
          << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace shortpipe::sim
