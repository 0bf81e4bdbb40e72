#include <gtest/gtest.h>

#include "os/file.hpp"
#include "tests/sim/hosts.hpp"
#include "tunnel/wire/parcel.hpp"
#include "tunnel/wire/seal.hpp"

namespace shortpipe::sim {
namespace {

using namespace tunnel;

std::vector<Link> line() { return std::vector<Link>(2, {.rate = 20_mbit, .rtt = 50ms}); }

TEST(Handover, StreamsGoOnWithNoNewHandshakeAndNoNonceUsedTwice) {
  Network network(line(), 512_MiB, 1, {}, EndToEnd::kRequired);
  std::set<std::pair<SessionId, uint32_t>> nonces;
  network.mischief().meddles = [&](NodeId, const Frame& frame) {
    if (frame.is_sealed() && frame.hop == 0) {
      const SealHeader header = SealHeader::read(frame.body.view()).value();
      EXPECT_TRUE(nonces.emplace(header.session, header.number).second);
    }
    return std::vector{frame};
  };
  const uint64_t handshakes = network.counters(0).sealing_handshakes;
  const Connection& connection = network.connect(20'000'000, 20'000'000);
  for (const size_t edge : {0, 2, 0, 2}) {
    network.run_for(1s);
    network.hand_over(edge, 150ms);
    network.run_for(100ms);
    const Connection before = connection;
    const auto moves = [&] {
      return connection.client.received > before.client.received &&
             connection.server.received > before.server.received;
    };
    EXPECT_LT(network.run_until(moves, 5s), 500ms);
  }
  network.run_until([&] { return connection.over(); }, 30s);
  EXPECT_TRUE(connection.whole());
  EXPECT_EQ(network.counters(0).sealing_handshakes, handshakes);
  EXPECT_EQ(network.counters(0).handovers, 2);
}

TEST(Handover, AFlowInEachStageOfOpeningDialsOnce) {
  for (int wait = 0; wait < 130; wait += 10) {
    for (const size_t edge : {0, 2}) {
      Network network(line());
      const Connection& connection = network.connect(1000, 1000, Opening::kEarly);
      network.run_for(1ms * wait);
      network.hand_over(edge, 150ms);
      const Connection& waiting = network.connect(1000, 1000);
      network.hand_over(edge, 150ms);
      network.run_for(2s);
      EXPECT_TRUE(connection.whole() && waiting.whole()) << wait;
      EXPECT_EQ(connection.dials + waiting.dials, 2);
    }
  }
}

TEST(Handover, RepliesStillPassTheRulesAndCopiesAreStillNews) {
  Network network({{.ends = {{0, 1}}, .name = "one"}, {.ends = {{0, 1}}, .name = "two"}});
  Hosts hosts(network,
              {{.match = {.from_nodes = {name_of(0)}}, .mode = Mode::kTunnel, .paths = Paths::kDuplicate},
               {.mode = Mode::kReject}});
  EXPECT_TRUE(hosts.passes(0, 1, 1000, 7));
  for (const size_t edge : {0, 1}) {
    network.hand_over(edge);
    network.run_for(500ms);
    EXPECT_TRUE(hosts.passes(1, 0, 7, 1000));
    EXPECT_TRUE(hosts.passes(0, 1, 1000, 7));
  }
  EXPECT_TRUE(hosts.others.empty());
  EXPECT_EQ(network.counters(1).copies_dropped, 3);
}

// The samples are of both edges at one moment. Each program had sent all of its stream, and read the start of
// the other's. The first edge's host had begun a conversation.
TEST(Handover, ParcelsOfVersion1AreTakenOver) {
  constexpr uint64_t kStream = 4000;
  constexpr uint64_t kReadByClient = 1396;
  constexpr uint64_t kReadByServer = 1344;
  Network network(line(), 512_MiB, 1, {}, EndToEnd::kRequired);
  Hosts hosts(network,
              {{.match = {.from_nodes = {name_of(0)}}, .mode = Mode::kSplit}, {.mode = Mode::kReject}});
  Connection& connection = network.connect(kStream, kStream);
  connection.client.write_size = connection.server.write_size = 0;
  network.run_for(10s);

  connection.client = {.to_send = kStream, .sent = kStream, .received = kReadByClient};
  connection.server = {.to_send = kStream, .sent = kStream, .received = kReadByServer};
  for (const size_t edge : {0, 2}) {
    const std::string parcel = os::read_file(SOURCE_DIR "/tests/samples/parcel-1/" + name_of(edge));
    network.take_over(edge, std::vector<uint8_t>(parcel.begin(), parcel.end()));
  }
  network.restart(1);
  const uint64_t handshakes = network.counters(0).sealing_handshakes;
  network.run_until([&] { return connection.over(); }, 10s);
  EXPECT_TRUE(connection.whole());
  EXPECT_FALSE(connection.client.corrupt || connection.server.corrupt);
  EXPECT_TRUE(hosts.passes(2, 0, 7, 1000));
  EXPECT_FALSE(hosts.passes(2, 0, 7, 1001));
  EXPECT_EQ(network.counters(0).sealing_handshakes, handshakes + 1) << "only the restarted node needs one";
}

TEST(Handover, AParcelThatIsCutShortIsRefused) {
  Network network(line());
  network.connect(1'000'000, 0);
  network.run_for(200ms);
  std::vector<uint8_t> parcel = network.hand_over(0);
  parcel.pop_back();
  EXPECT_THROW(records_in(parcel), std::runtime_error);
}

TEST(Waiting, AConnectionWaitsForAPathThatComesSoon) {
  Network network(line());
  network.restart(1, 3s);
  network.run_for(100ms);
  const Connection& connection = network.connect(1000, 1000);
  network.run_for(4s);
  EXPECT_TRUE(connection.whole());
}

TEST(Waiting, AndIsRefusedIfNoneDoesOrTooManyWait) {
  Network network(line());
  network.restart(1, 1h);
  network.run_for(100ms);
  for (size_t left = kMaxWaitingFlows; left > 1; --left) network.connect(1, 1);
  const Connection& last = network.connect(1, 1);
  EXPECT_TRUE(network.connect(1, 1).client.was_reset);
  network.idle_until([] { return false; }, kWaitForPath - 200ms);
  EXPECT_FALSE(last.client.closed);
  network.run_for(400ms);
  EXPECT_TRUE(last.client.was_reset);
  EXPECT_EQ(network.counters(0).flows_refused, kMaxWaitingFlows + 1);
}

}  // namespace
}  // namespace shortpipe::sim
