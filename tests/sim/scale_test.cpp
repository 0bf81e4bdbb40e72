#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/sim/network.hpp"
#include "tunnel/wire/batch.hpp"
#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/state_update.hpp"

// Flooding in large networks. SHORTPIPE_SIM_NODES sets the size of the larger mesh.
namespace shortpipe::sim {
namespace {

constexpr auto kNever = [] { return false; };

// Too short to be warmed up, which would take most of the test's time.
std::vector<Link> star(size_t spokes, Transport transport = Transport::kTcp) {
  std::vector<Link> links;
  for (size_t spoke = 1; spoke <= spokes; ++spoke)
    links.push_back({.rtt = 8ms, .ends = {{spoke, 0}}, .transport = transport});
  return links;
}

// A ring, and chords at random.
std::vector<Link> mesh(size_t nodes, size_t segments) {
  std::mt19937_64 random(1);
  std::vector<Link> links;
  for (size_t index = 0; index < segments; ++index) {
    const size_t from = index % nodes;
    const size_t step = index < nodes ? 1 : 2 + random() % (nodes - 3);
    links.push_back({.rtt = 1ms * (5 + random() % 60),
                     .ends = {{from, (from + step) % nodes}},
                     .name = std::to_string(index),
                     .congestion = "cubic"});
  }
  return links;
}

bool all_reach_all(Network& network) {
  for (size_t node = 0; node < network.size(); ++node) {
    if (network.node(node).peers().size() + 1 != network.size()) return false;
  }
  return true;
}

Bytes flooded_during(Network& network, const auto& run) {
  const uint64_t before = network.flooded_bytes();
  run();
  return {network.flooded_bytes() - before};
}

// Gives each node of a mesh every other's state at first hand. When all start at once, every state crosses
// every segment, which for a thousand nodes is more than one processor can simulate.
void hand_out_states(Network& network) {
  MemoryBudget memory(512_MiB);
  std::vector<tunnel::Frame> states;
  network.mischief().takes_floods = [&](const tunnel::Frame& frame) {
    states.push_back(
        {.type = frame.type, .position = frame.position, .body = Slice(frame.body.view(), memory)});
  };
  tunnel::BatchCutter cutter;
  for (size_t node = 0; node < network.size(); ++node) {
    cutter.start(encode(tunnel::BatchHeader{.is_summary = true}, memory).view());
    ASSERT_TRUE(network.node(node).receive(network.id_of(node), cutter.take(1024, memory)));
    network.node(node).advance();
  }
  network.mischief().takes_floods = nullptr;
  for (size_t node = 0; node < network.size(); ++node) {
    for (const tunnel::Frame& state : states)
      ASSERT_TRUE(network.node(node).receive(network.id_of(node), state));
  }
}

struct CostOfDeath {
  Duration known_after{};
  Bytes for_each_node;
};

CostOfDeath kill_one_of(size_t nodes) {
  constexpr size_t kVictim = 7;
  const std::vector<Link> links = mesh(nodes, 10 * nodes);
  Network network(links, 512_MiB, 1, {.takes_floods = [](const tunnel::Frame&) {}});
  network.idle_until(kNever, 3s);
  hand_out_states(network);
  network.idle_until(kNever, 5s);
  EXPECT_TRUE(network.reaches(0, kVictim) && network.reaches(nodes - 1, kVictim));
  EXPECT_EQ(flooded_during(network, [&] { network.idle_until(kNever, 3s); }).count, 0);

  std::vector<size_t> victims_links;
  for (size_t index = 0; index < links.size(); ++index) {
    if (std::ranges::count(*links[index].ends, kVictim) > 0) victims_links.push_back(index);
  }
  size_t informed = 0;
  const auto all_know = [&] {
    const auto seems_up = [&](size_t link) {
      return network.node(informed).is_up(tunnel::node_id(name_of(kVictim)), network.id_of(link));
    };
    while (informed < nodes && std::ranges::none_of(victims_links, seems_up)) ++informed;
    return informed == nodes;
  };
  CostOfDeath cost;
  const Bytes flooded = flooded_during(network, [&] {
    network.restart(kVictim, 1h);
    cost.known_after = network.run_until(all_know, 5s);
    network.idle_until(kNever, 1s);
  });
  cost.for_each_node = {flooded.count / nodes};
  EXPECT_FALSE(network.reaches(0, kVictim));
  fmt::print("{} nodes, {} segments: all know of a death in {}, for {} sent by each\n", nodes, links.size(),
             to_string(cost.known_after), to_string(cost.for_each_node));
  return cost;
}

TEST(Scale, AllSoonKnowOfADeathAndEachPaysAsMuchAsInASmallerMesh) {
  const char* wanted = std::getenv("SHORTPIPE_SIM_NODES");
  const CostOfDeath small = kill_one_of(30);
  const CostOfDeath large = kill_one_of(wanted != nullptr ? std::stoul(wanted) : 90);
  EXPECT_LT(large.known_after, 1s);
  EXPECT_LT(large.for_each_node, small.for_each_node * 2);
}

TEST(Scale, AMeshConvergesFromACommonStartAndThenFloodsNothing) {
  Network network(mesh(100, 200));
  EXPECT_TRUE(all_reach_all(network));
  network.idle_until(kNever, 90s);  // whose strides lengthen every round trip, which is news once
  EXPECT_EQ(flooded_during(network, [&] { network.idle_until(kNever, 20s); }).count, 0);
}

TEST(Scale, AHubsRestartCostsLittleAndASlowSpokeIsSoonBack) {
  constexpr size_t kSpokes = 199;
  std::vector<Link> links = star(kSpokes);
  links[0].shaped_to = links[0].rate = Rate{256e3};
  Network network(links);
  const Connection& connection =
      network.connect(uint64_t{1} << 40, uint64_t{1} << 40, Opening::kConfirmed, {{1, 2}});
  network.idle_until(kNever, 3s);
  const Bytes flooded = flooded_during(network, [&] {
    network.restart(0);
    network.run_for(300ms);
    const uint64_t before = connection.client.received;
    EXPECT_LT(network.run_until([&] { return connection.client.received > before; }, 10s), 3s);
    network.idle_until(kNever, 10s);
  });
  EXPECT_TRUE(all_reach_all(network));
  EXPECT_LT(flooded.count / (kSpokes * kSpokes), 270) << "bytes for each pair of spokes, with a signature";
}

TEST(Scale, OneSpokesFailureCostsEachOtherOneSmallFrame) {
  Network network(star(100));
  const Bytes flooded = flooded_during(network, [&] {
    network.take_down(0, 1h);
    network.run_for(1s);
  });
  EXPECT_FALSE(network.reaches(50, 1));
  EXPECT_LT(flooded.count / 100, 250);
}

TEST(Scale, AHubOfAThousandServesBothKindsOfNeighbour) {
  std::vector<Link> links = star(999);
  for (Link& link : links) link.black_hole = {true, true};
  links[0].black_hole = links[998].black_hole = {};
  links[998].hides_capabilities = true;
  Network network(links);
  const Connection& connection = network.connect(1000, 1000, Opening::kConfirmed, {{999, 1}});
  network.run_until([&] { return connection.over(); }, 2s);
  EXPECT_TRUE(connection.whole());
}

TEST(Flooding, ABatchFromANeighbourThatDoesNotFloodInBatchesIsABreach) {
  Network network({Link{.hides_capabilities = true}});
  tunnel::BatchCutter cutter;
  MemoryBudget& memory = network.node(0).memory();
  cutter.start(encode(tunnel::BatchHeader{true, true}, memory).view());
  EXPECT_FALSE(network.node(0).receive(network.id_of(0), cutter.take(1024, memory)));
}

// An earlier process's clock was ahead, and two of its states are still going round.
TEST(Flooding, ANodeOutbidsEveryStateOfItsFormerSelf) {
  Network network({Link(), Link()});
  for (const uint64_t sequence : {uint64_t{1} << 50, (uint64_t{1} << 50) + 100}) {
    tunnel::NodeState former{
        tunnel::node_id(name_of(0)), 1, uint64_t{1} << 50, sequence, {tunnel::SegmentState()}};
    sign(former, 0);
    ASSERT_TRUE(network.node(1).receive(
        network.id_of(1),
        {.type = tunnel::FrameType::kState, .body = encode(former, network.node(1).memory())}));
    network.run_for(1s);
    EXPECT_TRUE(all_reach_all(network));
  }
  EXPECT_EQ(network.counters(0).name_clashes, 0);
}

// The middle is cut. Node 1 restarts meanwhile, so it has not forgotten the far side when node 0 has.
TEST(Forgetting, ANodeThatWasLongOutOfReachIsForgottenAndFoundAgain) {
  Network network(std::vector<Link>(3, {.rtt = 8ms}));
  const auto remembers_far_side = [&](size_t node) {
    return network.node(node).is_up(tunnel::node_id(name_of(3)), network.id_of(2));
  };
  network.take_down(1, 1h);
  network.idle_until(kNever, 55min);
  network.restart(1);
  network.take_down(1, 8min);
  network.idle_until(kNever, 7min);
  EXPECT_FALSE(remembers_far_side(0));
  EXPECT_TRUE(remembers_far_side(1));
  network.idle_until(kNever, 65s);
  EXPECT_TRUE(all_reach_all(network));
}

}  // namespace
}  // namespace shortpipe::sim
