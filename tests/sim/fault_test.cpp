#include <gtest/gtest.h>

#include "tests/sim/network.hpp"

namespace shortpipe::sim {
namespace {

void expect_drained(Network& network, size_t nodes) {
  network.run_for(40s);
  for (size_t node = 0; node < nodes; ++node) {
    EXPECT_EQ(network.node(node).flows().size(), 0);
    EXPECT_EQ(network.memory_used(node), 0);
  }
}

void expect_honest(const Connection& connection) {
  EXPECT_LE(connection.dials, 1);
  for (const auto& [reader, writer] :
       {std::pair(connection.client, connection.server), {connection.server, connection.client}}) {
    EXPECT_FALSE(reader.corrupt);
    EXPECT_TRUE(!reader.saw_end || reader.received == writer.to_send) << "a short stream looked complete";
  }
}

// Opens flows at random moments on a random chain, with `fault` between them.
template <class Fault>
void churn(uint64_t seed, Fault fault, bool flows_may_be_reset) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  std::mt19937_64 random(seed);
  std::vector<Link> links(1 + random() % 4);
  for (Link& link : links)
    link = {10_mbit * static_cast<double>(1 + random() % 5), 1ms * (2 + random() % 80),
            0.04 * static_cast<double>(random() % 3)};
  Network network(links, 16_MiB, seed);

  std::vector<Connection*> connections;
  for (int round = 0; round < 30; ++round) {
    const auto size = [&] { return random() % (uint64_t{1} << random() % 21); };
    const uint64_t upload = size();
    const uint64_t download = size();
    connections.push_back(
        &network.connect(upload, download, random() % 2 == 0 ? Opening::kEarly : Opening::kConfirmed));
    // With no route, a new flow is refused at once.
    if (connections.back()->client.closed) connections.pop_back();
    network.run_for(1ms * (random() % 150));
    if (random() % 4 == 0) fault(network, links.size(), connections);
  }
  expect_drained(network, links.size() + 1);
  for (const Connection* connection : connections) {
    expect_honest(*connection);
    EXPECT_TRUE(flows_may_be_reset ? connection->over() : connection->whole());
  }
}

void disturb_transit(Network& network, size_t links, const std::vector<Connection*>& /*connections*/) {
  std::mt19937_64& random = network.random();
  const size_t link = random() % links;
  const uint64_t kind = random() % 4;
  if (kind < 2) return network.break_lane(link, kind);
  kind == 2 || link == 0 ? network.take_down(link, 1ms * (random() % 1000)) : network.restart(link);
}

TEST(Faults, BrokenLanesAndRestartedTransitNodesLoseNoByte) {
  for (uint64_t seed = 1; seed <= 60; ++seed) churn(seed, disturb_transit, false);
}

TEST(Faults, RestartedEdgesAndAbortsNeverLeaveAShortCleanStream) {
  const auto disturb_anything = [](Network& network, size_t links,
                                   const std::vector<Connection*>& connections) {
    const uint64_t kind = network.random()() % 5;
    if (kind == 0) return network.restart(network.random()() % 2 * links);
    if (kind > 2 || connections.empty()) return disturb_transit(network, links, connections);
    (kind == 1 ? connections.back()->client : connections.back()->server).aborts = true;
  };
  for (uint64_t seed = 1; seed <= 60; ++seed) churn(seed, disturb_anything, true);
}

TEST(Faults, AFlowWithNoPathIsResetAtBothEndsAfterTheTimeout) {
  Network network({Link(), Link()});
  const Connection& connection = network.connect(uint64_t{1} << 40, 0);
  network.run_for(1s);
  network.take_down(1, 1h);
  network.run_for(59s);
  EXPECT_FALSE(connection.client.closed || connection.server.closed);
  network.run_for(3s);
  EXPECT_TRUE(connection.client.was_reset && connection.server.was_reset);
  EXPECT_FALSE(connection.server.saw_end);
}

TEST(Faults, ATransitNodeShortOfMemoryShedsDataThatTheEdgeSendsAgain) {
  Network network({{.rate = 500_mbit}, {.rate = 20_mbit}}, 16_MiB);
  const Slice hog = Slice::allocate((16_MiB).count - 200'000, network.node(1).context().memory).first;
  const Connection& connection = network.connect(10'000'000, 0);
  network.run_until([&] { return connection.over(); }, 60s);
  EXPECT_GT(network.node(1).context().counters.shed_bytes, 0);
  EXPECT_TRUE(connection.whole());
  expect_honest(connection);
}

TEST(Faults, AFinishedReplyOutlivesItsResetLegAndABrokenLane) {
  Network network({Link(), Link()});
  Connection& connection = network.connect(uint64_t{1} << 40, 3'000'000);
  network.run_until([&] { return connection.server.sent == connection.server.to_send; }, 5s);
  connection.server.aborts = true;
  network.run_for(5ms);
  ASSERT_LT(connection.client.received, connection.server.to_send);
  network.take_down(1, 500ms);
  expect_drained(network, 3);
  EXPECT_TRUE(connection.client.saw_end);
  expect_honest(connection);
}

TEST(Faults, ACancelledTransferLeavesTheQueuesAtOnce) {
  Network network({{}, {.rate = 10_mbit}});
  Connection& connection = network.connect(uint64_t{1} << 40, 0);
  network.run_for(2s);
  ASSERT_GT(network.memory_used(1), 100'000);
  connection.client.aborts = true;
  network.run_for(100ms);
  EXPECT_LT(network.memory_used(1), 1000);
  EXPECT_TRUE(connection.server.was_reset);
}

TEST(Chain, OfTheGreatestLengthCarriesBothWays) {
  Network network(std::vector<Link>(tunnel::Route::kMaxSize, {.rtt = 4ms}));
  const Connection& connection = network.connect(1'000'000, 2'000'000);
  network.run_until([&] { return connection.over(); }, 10s);
  EXPECT_TRUE(connection.whole());
}

}  // namespace
}  // namespace shortpipe::sim
