#include <gtest/gtest.h>

#include "tests/sim/hosts.hpp"
#include "tunnel/ip/offsets.hpp"
#include "tunnel/ip/refusal.hpp"

// Rules that only the far edge has.
namespace shortpipe::sim {
namespace {

using namespace tunnel;

class Access : public testing::Test {
 protected:
  Access() {
    network.file.rules = {
        {.match = {.ports = {{53, 53}}, .from_nodes = {name_of(0)}, .to_nodes = {name_of(2)}},
         .mode = Mode::kTunnel},
        {.match = {.from_nodes = {name_of(2)}}, .mode = Mode::kSplit},
        {.mode = Mode::kReject, .written_at = {17}}};
    network.reload(2);
    network.node(2).on_notice = [this](const Notice& notice) { told.push_back(std::get<Rejection>(notice)); };
  }

  Network network{std::vector<Link>(2, {.rtt = 8ms})};
  Hosts hosts{network};
  std::vector<Rejection> told;
};

TEST_F(Access, TheFarEdgeRefusesByItsOwnFileAndTellsTheSender) {
  EXPECT_TRUE(hosts.passes(0, 2, 1000, 53));
  EXPECT_FALSE(hosts.passes(0, 2, 1000, 54));
  EXPECT_FALSE(hosts.passes(1, 2, 1000, 53));
  EXPECT_EQ(network.counters(2).rejected_at_exit, 2);
  ASSERT_EQ(told.size(), 2);
  EXPECT_EQ(told[0].line, 17);
  EXPECT_EQ(told[1].entry, node_id(name_of(1)));
  ASSERT_EQ(hosts.others.size(), 2);
  EXPECT_EQ(IpPacket::parse(hosts.others[0]).value().quoted.value().destination.port, 54);
}

TEST_F(Access, RepliesPassAndNothingElseDoes) {
  EXPECT_FALSE(hosts.passes(0, 2, 7, 1000));
  EXPECT_TRUE(hosts.passes(2, 0, 1000, 7));
  EXPECT_TRUE(hosts.passes(0, 2, 7, 1000));
  EXPECT_FALSE(hosts.passes(0, 2, 8, 1000));
  EXPECT_FALSE(hosts.passes(0, 2, 7, 1001));
}

TEST_F(Access, AnErrorPassesOnlyIfItIsAboutAConversation) {
  const auto error_passes = [&] {
    const size_t before = hosts.arrived;
    const Hosts::Packet cause = hosts.make(2, 0);
    hosts.send(0, make_refusal(IpPacket::parse(cause).value(), Cause::kHostUnreachable, std::nullopt));
    network.run_for(500ms);
    return hosts.arrived > before;
  };
  EXPECT_FALSE(error_passes());
  EXPECT_TRUE(hosts.passes(2, 0));
  EXPECT_TRUE(error_passes());
}

TEST_F(Access, FragmentsShareTheFateOfTheFirst) {
  for (const uint16_t port : {53, 54}) {
    for (const uint16_t fragment : {0x2000, 0x0010}) {
      Hosts::Packet packet = hosts.make(0, 2, 1000, port);
      boost::endian::store_big_u32(&packet[kOffloadHeaderSize + kIpv4Id], port << 16 | fragment);
      hosts.send(0, packet);
    }
    network.run_for(500ms);
    EXPECT_EQ(hosts.arrived, 2) << port;
  }
}

TEST_F(Access, RefusalsAreToldAtABoundedRateAndAllAreCounted) {
  for (uint16_t port = 1000; port < 3000; ++port) {
    hosts.send(0, hosts.make(0, 2, 1000, port));
    network.run_for(1ms);
  }
  network.run_for(2s);
  EXPECT_FALSE(hosts.passes(0, 2));
  EXPECT_LT(told.size(), 20);
  uint64_t accounted = 0;
  for (const Rejection& rejection : told) accounted += 1 + rejection.untold;
  EXPECT_EQ(accounted, 2001);
  EXPECT_EQ(network.counters(2).packets_rejected, 2001);
}

}  // namespace
}  // namespace shortpipe::sim
