#include <gmock/gmock.h>

#include "tests/sim/traitor.hpp"
#include "tunnel/ip/ecn.hpp"
#include "tunnel/ip/super_packet.hpp"
#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/seal.hpp"

namespace shortpipe::sim {
namespace {

using namespace tunnel;
using testing::ElementsAre;

constexpr uint64_t kEndless = uint64_t{1} << 40;
constexpr auto kNever = [] { return false; };

std::vector<Link> line(size_t links = 2) { return std::vector<Link>(links, {.rate = 20_mbit, .rtt = 8ms}); }

// Node 1 is on the quick way from 0 to 3, and node 2 on the slow one.
std::vector<Link> diamond() {
  return {{.rate = 20_mbit, .rtt = 8ms, .ends = {{0, 1}}},
          {.rate = 20_mbit, .rtt = 8ms, .ends = {{1, 3}}},
          {.rate = 20_mbit, .rtt = 60ms, .ends = {{0, 2}}},
          {.rate = 20_mbit, .rtt = 60ms, .ends = {{2, 3}}}};
}

Seal seal_between(Network& network, size_t from, size_t to) {
  const NodeId edge = node_id(name_of(to));
  return network.node(from).seal_on(network.node(from).route_to(edge).value(), edge);
}

bool keeps_going(Network& network, const Connection& connection) {
  network.run_for(2s);
  const Connection before = connection;
  network.run_for(500ms);
  return !connection.client.corrupt && !connection.server.corrupt &&
         connection.client.received > before.client.received &&
         connection.server.received > before.server.received;
}

// Notes the frames that node 1 passes on.
struct Tap {
  explicit Tap(Network& network) {
    network.mischief().meddles = [this](NodeId sender, const Frame& frame) {
      if (sender == node_id(name_of(1)) && frame.hop > 0 && frame.type != FrameType::kKeying) {
        ++(frame.is_sealed() ? sealed : clear);
        encode_header(frame, bytes);
        bytes.insert(bytes.end(), frame.body.view().begin(), frame.body.view().end());
      }
      return std::vector{frame};
    };
  }
  bool has(ByteView text) const { return !std::ranges::search(bytes, text).empty(); }

  size_t sealed = 0;
  size_t clear = 0;
  std::vector<uint8_t> bytes;
};

TEST(Sealing, ATransitNodeSeesNeitherTextNorAddressesUnlessItIsOff) {
  for (const EndToEnd mode : {EndToEnd::kPreferred, EndToEnd::kRequired, EndToEnd::kOff}) {
    Network network(line(), 512_MiB, 1, {}, mode);
    Hosts hosts(network);
    const Tap tap(network);
    const Connection& connection = network.connect(1000, 1000);
    EXPECT_TRUE(hosts.passes(0, 2));
    EXPECT_TRUE(connection.whole());
    const bool is_off = mode == EndToEnd::kOff;
    EXPECT_EQ(tap.clear > 0, is_off);
    EXPECT_EQ(tap.has(std::vector<uint8_t>(20, 'x')), is_off);
    EXPECT_EQ(tap.has(Hosts::address_of(0).bytes()), is_off);
    EXPECT_EQ(tap.has(std::array<uint8_t, 5>{0, 3, 's', 'i', 'm'}), is_off);
  }
}

TEST(Sealing, ANewFlowWaitsForNoHandshake) {
  const auto time_to_open = [](EndToEnd mode) {
    Network network(std::vector<Link>(2), 512_MiB, 1, {}, mode);
    const Connection& connection = network.connect(1, 1);
    return network.run_until([&] { return connection.whole(); }, 5s);
  };
  EXPECT_EQ(time_to_open(EndToEnd::kRequired), time_to_open(EndToEnd::kOff));
}

TEST(Sealing, ARouteOfOneSegmentCarriesNothingExtra) {
  const auto bytes_for_a_flow = [](EndToEnd mode) {
    Network network(line(1), 512_MiB, 1, {}, mode);
    const uint64_t before = network.routed_bytes();
    const Connection& connection = network.connect(100'000, 100'000);
    network.run_for(1s);
    EXPECT_TRUE(connection.whole());
    return network.routed_bytes() - before;
  };
  EXPECT_EQ(bytes_for_a_flow(EndToEnd::kRequired), bytes_for_a_flow(EndToEnd::kOff));
}

TEST(Sealing, ASessionInUseIsReplacedAndAnIdleOneIsNot) {
  Network network(line());
  Hosts hosts(network);
  const uint64_t at_start = network.counters(0).sealing_handshakes;
  network.idle_until(kNever, kRekeyAfter + 1min);
  EXPECT_EQ(network.counters(0).sealing_handshakes, at_start);

  std::optional<Frame> recorded;
  network.mischief().meddles = [&](NodeId, const Frame& frame) {
    if (!recorded && frame.type == FrameType::kPacket && frame.hop == 1) recorded = frame;
    return std::vector{frame};
  };
  size_t sent = 0;
  for (const Time end = network.now() + kRekeyAfter + kOldSessionLife + 10s; network.now() < end; ++sent) {
    hosts.send(0, hosts.make(0, 2));
    network.idle_until(kNever, 100ms);
  }
  EXPECT_EQ(hosts.arrived, sent);
  EXPECT_GT(network.counters(0).sealing_handshakes, at_start);
  // The old keys are gone.
  network.node(2).receive(network.id_of(1), *std::exchange(recorded, std::nullopt));
  EXPECT_EQ(network.counters(2).frames_without_key, 1);
}

TEST(Sealing, AFlowOutlivesTheRotationOfEveryKey) {
  Network network(line(), 512_MiB, 1, {}, EndToEnd::kRequired);
  const Connection& connection = network.connect(kEndless, kEndless);
  for (size_t node = 0; node < network.size(); ++node) {
    network.file.keys[node] = {0, 1};
    network.reload_all();
    network.key_files[node] = 1;
    network.reload(node);
    if (node == 0) network.run_for(1s);
    network.file.keys[node] = {1};
    network.reload_all();
    EXPECT_TRUE(keeps_going(network, connection)) << node;
  }
  EXPECT_EQ(network.counters(0).paths_shunned + network.counters(2).paths_shunned, 0);
}

// The first release's manual has only the node and its neighbours reload.
TEST(Sealing, AnEdgeWhoseFileLacksTheNewKeyGoesOnUnsealedAndSaysSo) {
  Network network(line(3));
  const Connection& connection = network.connect(kEndless, kEndless);
  network.file.keys[0] = {0, 1};
  network.key_files[0] = 1;
  for (const size_t node : {1, 0}) network.reload(node);
  EXPECT_TRUE(keeps_going(network, connection));
  EXPECT_EQ(seal_between(network, 3, 0), Seal::kSealed) << "by the session that they had";

  network.restart(0);
  network.run_for(3s);
  const Connection& later = network.connect(kEndless, kEndless);
  EXPECT_TRUE(keeps_going(network, later));
  EXPECT_EQ(seal_between(network, 3, 0), Seal::kKeyUnknownHere);
  EXPECT_EQ(seal_between(network, 0, 3), Seal::kKeyUnknownThere);

  network.reload_all();
  EXPECT_TRUE(keeps_going(network, later));
  EXPECT_EQ(seal_between(network, 0, 3), Seal::kSealed);
}

TEST(Sealing, AFlowOutlivesEveryChangeOfModeInEitherOrder) {
  using enum EndToEnd;
  Network network(line(), 512_MiB, 1, {}, kOff);
  const Connection& connection = network.connect(kEndless, kEndless);
  size_t first = 0;
  for (const EndToEnd mode :
       {kPreferred, kOff, kRequired, kOff, kRequired, kPreferred, kOff, kPreferred, kRequired, kOff}) {
    network.file.end_to_end = mode;
    network.reload(first);
    network.run_for(1s);
    network.reload(first = 2 - first);
    EXPECT_TRUE(keeps_going(network, connection));
    EXPECT_EQ(seal_between(network, 0, 2), mode == kOff ? Seal::kOffHere : Seal::kSealed);
  }
}

TEST(Sealing, RequiredRefusesAnEdgeThatDoesNotSealInBothDirections) {
  Network network(line(), 512_MiB, 1, {}, EndToEnd::kRequired);
  Hosts hosts(network);
  network.file.end_to_end = EndToEnd::kOff;
  network.reload(2);
  network.run_for(1s);
  const Connection& out = network.connect(10, 10);
  const Connection& in = network.connect(10, 10, Opening::kConfirmed, {{2, 0}});
  EXPECT_FALSE(hosts.passes(0, 2));
  EXPECT_FALSE(hosts.passes(2, 0));
  EXPECT_TRUE(out.client.was_reset && in.client.was_reset);
  EXPECT_EQ(out.dials + in.dials, 0);
  EXPECT_EQ(network.counters(0).refused_unsealed, 3);
  EXPECT_EQ(seal_between(network, 0, 2), Seal::kOffThere);
  EXPECT_TRUE(hosts.passes(1, 0)) << "a neighbour needs no seal";
}

TEST(Sealing, BothEdgesLeaveAndNameAPathThatKeepsTampering) {
  for (const Paths paths : {Paths::kBest, Paths::kBond}) {
    Network network(diamond());
    network.file.chains = {chain_of({0, 1, 3})};
    network.paths = paths;
    Hosts hosts(network);
    const Connection& connection = network.connect(kEndless, kEndless);
    network.run_for(1s);
    {
      const Traitor traitor(network, 1, hosts, Traitor::Ways::kTampers, 1);
      network.run_for(3s);
      EXPECT_THAT(network.links_in_use(0), ElementsAre(2, 3));
      EXPECT_THAT(network.links_in_use(3), ElementsAre(3, 2));
      const uint64_t forged = network.counters(3).frames_forged;
      EXPECT_TRUE(keeps_going(network, connection));
      EXPECT_EQ(network.counters(3).frames_forged, forged);
      const std::vector<ShunnedPath> shunned = network.node(0).snapshot().shunned_paths;
      ASSERT_EQ(shunned.size(), 1);
      EXPECT_EQ(shunned[0].nodes.at(1), node_id(name_of(1)));
    }
    network.idle_until(kNever, 70s);
    EXPECT_THAT(network.links_in_use(0), ElementsAre(0, 1));
  }
}

// It has carried nothing, but flows' identifiers can be guessed.
TEST(Sealing, ANodeOffThePathCannotDisturbAFlow) {
  Network network(diamond());
  std::optional<Frame> sample;
  network.mischief().meddles = [&](NodeId, const Frame& frame) {
    if (frame.type == FrameType::kData) sample = Frame{.flow = frame.flow, .account = frame.account};
    return std::vector{frame};
  };
  const Connection& connection = network.connect(kEndless, kEndless);
  network.run_for(1s);
  for (int round = 0; round < 200; ++round) {
    for (const size_t link : {2, 3}) {
      Frame frame = sample.value();
      frame.type = FrameType{static_cast<uint8_t>(16 + round % 13)};
      if (round % 2 == 0) frame.route.push_back(network.id_of(5 - link));
      frame.hop = static_cast<uint8_t>(frame.route.size());
      frame.route.push_back(network.id_of(link));
      EXPECT_TRUE(network.node(link == 2 ? 0 : 3).receive(network.id_of(link), frame));
    }
    network.run_for(10ms);
  }
  EXPECT_TRUE(keeps_going(network, connection));
  EXPECT_EQ(network.counters(0).resent_bytes + network.counters(3).resent_bytes, 0);
  EXPECT_THAT(network.links_in_use(0), ElementsAre(0, 1));
}

TEST(Sealing, AFloodOfHintsOfLossCostsLittle) {
  Network network(line());
  size_t hints = 0;
  network.mischief().meddles = [&](NodeId, const Frame& frame) {
    if (frame.type != FrameType::kAck || frame.hop == 0) return std::vector{frame};
    hints += 100;
    std::vector<Frame> frames(101,
                              {.type = FrameType::kLost, .hop = 1, .route = frame.route, .flow = frame.flow});
    frames.back() = frame;
    return frames;
  };
  const Connection& connection = network.connect(1'000'000, 0);
  network.run_until([&] { return connection.whole(); }, 10s);
  EXPECT_TRUE(connection.whole());
  EXPECT_GT(hints, 1000);
  EXPECT_THAT(network.counters(0).resent_bytes, testing::AllOf(testing::Gt(0), testing::Lt(2'000'000)));
}

TEST(Sealing, ATransitNodeMarksCongestionWithoutReadingThePacket) {
  Network network({Link{.rtt = 8ms}, Link{.rtt = 8ms, .shaped_to = 1_mbit}});
  Hosts hosts(network);
  for (int left = 1000; left > 0; --left) {
    Hosts::Packet packet = hosts.make(0, 2, 1000, 2000, 400);
    packet[kOffloadHeaderSize + 1] = 2;  // ECT(0)
    hosts.send(0, packet);
    network.run_for(2ms);
  }
  ASSERT_FALSE(hosts.others.empty());
  for (const Hosts::Packet& packet : hosts.others) EXPECT_EQ(packet[kOffloadHeaderSize + 1], 3);
  EXPECT_EQ(network.counters(2).frames_forged, 0);
}

TEST(Sealing, ASealedPacketLooksLikeNoPacketToTheFirstRelease) {
  Network network(line());
  Hosts hosts(network);
  size_t seen = 0;
  network.mischief().meddles = [&](NodeId, const Frame& frame) {
    if (frame.type == FrameType::kPacket) {
      EXPECT_FALSE(IpPacket::parse(frame.body.view()));
      EXPECT_EQ(SuperPacket(frame.body.view()).pieces(), 1);
      ++seen;
    }
    return std::vector{frame};
  };
  for (int left = 500; left > 0; --left) hosts.send(0, hosts.make(0, 2));
  network.run_for(1s);
  EXPECT_EQ(seen, 1000);
}

TEST(Announcements, ANodeCannotSpeakForAnother) {
  Network network(diamond());
  Hosts hosts(network);
  const Connection& connection = network.connect(kEndless, kEndless);
  Traitor traitor(network, 2, hosts, Traitor::Ways::kTampers, 1);
  uint64_t sequence = UINT64_MAX / 4;
  for (const std::optional<size_t> signer : {std::optional<size_t>(), std::optional<size_t>(2)}) {
    // That the honest relay is down, and that the far edge has gone back to the first release.
    NodeState relay = traitor.state_of(1);
    relay.segments[1].up = false;
    NodeState edge = traitor.state_of(3);
    edge.segments[0].breaks = 0;
    ++edge.incarnation;
    for (NodeState lie : {relay, edge}) {
      lie.sequence = sequence += 1000;
      traitor.announce(lie, signer);
    }
    EXPECT_TRUE(keeps_going(network, connection));
    EXPECT_THAT(network.links_in_use(0), ElementsAre(0, 1));
    EXPECT_EQ(seal_between(network, 0, 3), Seal::kSealed);
  }
  EXPECT_EQ(network.counters(0).announcements_forged, 4);
}

TEST(Announcements, ASegmentCountsOnlyIfBothEndsAnnounceIt) {
  std::vector<Link> links = line(3);
  links.push_back({.ends = {{0, 4}}});
  Network network(links);
  Hosts hosts(network);
  Traitor traitor(network, 4, hosts, Traitor::Ways::kTampers, 1);
  const SegmentId invented = segment_id(name_of(4), name_of(3));
  network.take_down(2, 1h);
  network.run_for(1s);
  // Node 3 is gone, so no neighbour of it can say otherwise.
  for (const size_t node : {4, 3}) {
    NodeState lie = traitor.state_of(node);
    lie.segments.push_back({invented, node_id(name_of(7 - node)), true});
    std::ranges::sort(lie.segments, {}, &SegmentState::id);
    traitor.announce(lie, 4);
    network.run_for(1s);
    EXPECT_FALSE(network.reaches(0, 3));
  }
}

TEST(Announcements, TheTruthReplacesAForgeryThatCameFirst) {
  Network network(diamond());
  Hosts hosts(network);
  Traitor traitor(network, 2, hosts, Traitor::Ways::kTampers, 1);
  NodeState lie = traitor.state_of(3);
  lie.sequence = UINT64_MAX;
  lie.segments.resize(1);
  network.restart(0, 100ms);
  network.run_until([&] { return network.segment(2, 0).up(); }, 1s);
  traitor.announce(lie, std::nullopt);
  EXPECT_FALSE(network.node(0).is_up(lie.node, network.id_of(1)));
  network.run_for(2s);
  EXPECT_TRUE(hosts.passes(0, 3));
  EXPECT_EQ(seal_between(network, 0, 3), Seal::kSealed);
}

TEST(Announcements, MadeUpNodesLeaveRoomForRealOnes) {
  Network network(diamond());
  network.restart(3, 2s);
  network.restart(0, 100ms);
  network.restart(1, 2s);
  network.run_until([&] { return network.segment(2, 0).up(); }, 3s);
  Node& node = network.node(0);
  for (uint32_t id = 1; id <= kMaxNodes; ++id)
    node.receive(network.id_of(2),
                 {.type = FrameType::kState, .body = encode(NodeState{NodeId{id}, 1, 1, 1}, node.memory())});
  network.run_for(5s);
  EXPECT_TRUE(network.reaches(0, 1) && network.reaches(0, 3));
}

}  // namespace
}  // namespace shortpipe::sim
