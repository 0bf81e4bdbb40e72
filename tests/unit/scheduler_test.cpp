#include "tunnel/schedule/scheduler.hpp"

#include <gtest/gtest.h>

namespace shortpipe::tunnel {
namespace {

// One segment's scheduler on simulated time, before lanes that take all that they are given.
class Schedule : public testing::Test {
 protected:
  struct Source {
    std::string traffic_class = "default";
    uint32_t host = 0;
    size_t size = 4096;
    uint8_t flags = 0;
    std::optional<Duration> every;  // unset: it always has data waiting
    FrameType type = FrameType::kData;

    Time next_at;
    Bytes sent;
    Duration longest_wait{};
  };

  void configure(std::optional<Rate> rate, std::vector<TrafficClass> classes = {}) {
    context.settings.classes = std::move(classes);
    scheduler.reconfigure(rate);
  }

  Source& add(const Source& source, size_t flows = 1) {
    for (size_t flow = 0; flow < flows; ++flow) sources.push_back(source);
    return sources.back();
  }

  // Time moves only as far as the scheduler asks, so a missing deadline shows as a lower rate.
  void run_for(Duration time) {
    for (Source& source : sources) source.sent = {};
    measured_ = time;
    for (const Time end = context.now + time; context.now < end;) {
      if (context.now >= tick_at_) {
        scheduler.set_conditions(conditions);
        scheduler.tick();
        tick_at_ = context.now + kTick;
      }
      Time wake_at = tick_at_;
      do {
        for (size_t flow = 0; flow < sources.size(); ++flow) feed(flow, wake_at);
      } while (serve());
      context.now = std::max(std::min(wake_at, scheduler.deadline().value_or(wake_at)), context.now + 1us);
    }
  }

  double mbit_of(const auto& is_counted) const {
    Bytes sum;
    for (const Source& source : sources) sum = sum + (is_counted(source) ? source.sent : Bytes());
    return (sum / measured_).bits_per_second / 1e6;
  }
  double of_class(const std::string& name) const {
    return mbit_of([&](const Source& source) { return source.traffic_class == name; });
  }
  double of_host(uint32_t host) const {
    return mbit_of([&](const Source& source) { return source.host == host; });
  }

  Frame packet(std::vector<uint8_t> bytes) {
    return {.type = FrameType::kPacket, .body = Slice(bytes, context.memory)};
  }

  Context context{.now = Time(1h)};
  Scheduler scheduler{context};
  Scheduler::Conditions conditions;
  std::deque<Source> sources;
  std::vector<std::pair<Time, Bytes>> departures;

 private:
  void feed(size_t flow, Time& wake_at) {
    Source& source = sources[flow];
    const Account account{class_id(source.traffic_class), HostId{source.host}};
    const FlowId id{.origin = NodeId{1}, .number = flow};
    while (source.every ? source.next_at <= context.now : scheduler.backlog(account, id) < 2 * source.size) {
      source.next_at = context.now + source.every.value_or(0s);
      scheduler.push({.type = source.type,
                      .flags = source.flags,
                      .flow = id,
                      .position = static_cast<uint64_t>(context.now.time_since_epoch().count()),
                      .body = Slice::allocate(source.size, context.memory).first,
                      .account = account});
    }
    if (source.every) wake_at = std::min(wake_at, source.next_at);
  }

  bool serve() {
    std::optional<Frame> frame = scheduler.pop_express();
    if (!frame) frame = scheduler.pop_bulk();
    if (!frame) return false;
    Source& source = sources[frame->flow.number];
    departures.emplace_back(context.now, conditions.wire.size_of(frame->wire_size()));
    source.sent = source.sent + departures.back().second;
    source.longest_wait = std::max(source.longest_wait, context.now - Time(Duration(frame->position)));
    return true;
  }

  Time tick_at_;
  Duration measured_{};
};

TEST_F(Schedule, KeepsToItsRateInEverySecondWithAllOverhead) {
  configure(19_mbit);
  add({});
  add({.host = 1, .size = 100, .flags = kLight, .every = 3ms}, 4);
  run_for(5s);
  EXPECT_NEAR(of_class("default"), 19, 0.1);
  Bytes in_window;
  for (auto first = departures.begin(), last = first; last != departures.end(); ++last) {
    in_window = in_window + last->second;
    for (; last->first - first->first >= 1s; ++first) in_window.count -= first->second.count;
    ASSERT_LT(in_window, 19_mbit * 1s * 1.015);
  }

  conditions.wire.overhead = 1_mbit;
  run_for(5s);
  EXPECT_NEAR(of_class("default"), 18, 0.1);
}

TEST_F(Schedule, OnAMixedSegmentPacketsAndFlowsShareOneRateAndNeitherWaitsForTheOthersLane) {
  conditions.transport = Transport::kMixed;
  configure(20_mbit, {{.name = "packets"}});
  add({});
  add({.traffic_class = "packets", .host = 1, .size = 1000, .every = 500us, .type = FrameType::kPacket});
  run_for(5s);
  EXPECT_NEAR(of_class("default"), 10, 0.1);
  EXPECT_NEAR(of_class("packets"), 10, 0.1);

  for (const bool packets : {true, true, false, false}) {
    context.now += 5ms;
    const Frame frame = scheduler.pop_bulk({.frames = !packets, .packets = packets}).value();
    EXPECT_EQ(frame.type == FrameType::kPacket, packets);
  }
}

TEST(WireSize, CountsRecordsAndPackets) {
  EXPECT_EQ(Wire().size_of(100), Bytes{100 + 22 + 52});
  EXPECT_EQ(Wire().size_of(20'000), Bytes{20'000 + 2 * 22 + 14 * 52});
}

TEST_F(Schedule, SharesBetweenHostsAndThenBetweenTheirFlows) {
  configure(20_mbit);
  add({.host = 1, .size = 16'000});
  const Source& one_of_many = add({.host = 2}, 16);
  run_for(10s);
  EXPECT_NEAR(of_host(1), 10, 0.1);
  EXPECT_NEAR((one_of_many.sent / 10s).bits_per_second, 10e6 / 16, 10e3);
}

TEST_F(Schedule, ManyLightFlowsGainAHostLittle) {
  configure(20_mbit);
  add({.host = 1});
  add({.host = 2, .size = 1000, .flags = kLight, .every = 50ms}, 200);
  const Source& call = add({.host = 3, .size = 200, .flags = kLight, .every = 20ms});
  run_for(3s);
  EXPECT_GT(of_host(1), 0.45 * 20);
  EXPECT_LT(call.longest_wait, 1ms);
}

TEST_F(Schedule, AFlowThatSendsLittleWaitsForOneFrameAtMost) {
  configure(20_mbit);
  for (uint32_t host = 0; host < 8; ++host) add({.host = host}, 4);
  run_for(1s);
  const Source& sparse = add({.host = 99, .size = 1000, .every = 50ms});
  run_for(2s);
  EXPECT_LT(sparse.longest_wait, 2ms);
}

TEST_F(Schedule, ClassesGetTheirGuaranteesAndBorrowByPriorityUpToTheirCeilings) {
  configure(20_mbit, {{"voice", 0, {.rate = 2_mbit}, Portion{.rate = 5_mbit}},
                      {"web", 2, {}, Portion{.share = 0.5}},
                      {"backup", 7, {.share = 0.1}, Portion{.share = 0.6}}});
  add({"backup"});
  run_for(5s);
  EXPECT_NEAR(of_class("backup"), 12, 0.1);

  for (const char* name : {"voice", "web", "default"}) add({name}, 3);
  run_for(5s);
  EXPECT_NEAR(of_class("voice"), 5, 0.1);
  EXPECT_NEAR(of_class("web"), 10, 0.1);
  EXPECT_NEAR(of_class("default"), 3, 0.1);
  EXPECT_NEAR(of_class("backup"), 2, 0.05);
}

TEST_F(Schedule, ClassesOfOnePriorityShareWhatIsLeftEqually) {
  configure(20_mbit, {{"a", 4, {.rate = 8_mbit}}});
  add({"a"});
  run_for(5s);
  add({}, 5);
  run_for(5s);
  EXPECT_NEAR(of_class("a"), 8 + 6, 0.1);
}

TEST_F(Schedule, NoPriorityTakesAGuaranteeEvenWithLightTrafficOrWhenAllIsPromised) {
  configure(20_mbit, {{"first", 0, {.share = 0.05}}, {"last", 7, {.share = 0.95}}});
  conditions.wire.overhead = {600e3};
  add({"last"});
  for (uint32_t host = 1; host < 100; ++host) add({"first", host, 1000, kLight, 50ms});
  run_for(3s);
  EXPECT_GT(of_class("last"), 0.95 * 19);
}

TEST_F(Schedule, ACeilingHoldsLightTrafficToo) {
  configure(std::nullopt, {{"slow", 0, {}, Portion{.rate = 1_mbit}}});
  conditions.capacity = 100_mbit;
  add({"slow", 1, 1000, kLight, 50ms}, 20);
  run_for(5s);
  EXPECT_NEAR(of_class("slow"), 1, 0.02);
}

TEST_F(Schedule, OneHostsLightTrafficDoesNotTakeAllOfACappedClass) {
  configure(100_mbit, {{"guests", 4, {}, Portion{.rate = 5_mbit}}});
  add({"guests", 1});
  add({"guests", 2, 1000, kLight, 50ms}, 40);
  run_for(5s);
  EXPECT_GT(of_host(1), 0.45 * 5);
  EXPECT_EQ(scheduler.frame_limit({class_id("guests")}), 4096);
  EXPECT_EQ(scheduler.frame_limit({}), 12'500);
}

TEST_F(Schedule, AGuaranteeHoldsOnTheSlowestSegment) {
  configure(Rate{256e3}, {{"first", 0}, {"last", 7, {.share = 0.8}}});
  add({"last"});
  add({"first", 1});
  add({"first", 2, 1000, kLight, 30ms});
  run_for(30s);
  EXPECT_GT(of_class("last"), 0.95 * 0.8 * 0.256);
}

TEST_F(Schedule, AScanOfPortsGetsOnlyItsHostsShare) {
  configure(2_mbit);
  add({.host = 1});
  add({.host = 2, .size = 40, .flags = kLight, .every = 200us, .type = FrameType::kOpen});
  const Source& call = add({.host = 3, .size = 100, .flags = kLight, .every = 20ms});
  run_for(5s);
  EXPECT_GT(of_host(1), 0.43 * 2);
  EXPECT_LT(call.longest_wait, 30ms);
}

TEST_F(Schedule, AHostThatGetsNoTurnHoldsABoundedQueueWhateverItsPorts) {
  for (uint64_t count = 0; count < 50'000; ++count) {
    Frame frame = packet(std::vector<uint8_t>(1000));
    frame.flow.number = count;
    scheduler.push(std::move(frame));
  }
  EXPECT_LT(context.memory.used(), kMaxPacketBacklog + 2000);
}

TEST_F(Schedule, WithoutARateASharedCeilingFollowsTheMeasuredLimit) {
  configure(std::nullopt, {{"backup", 7, {}, Portion{.share = 0.5}}});
  add({.traffic_class = "backup", .every = 1ms});
  conditions.capacity = 10_mbit;
  run_for(1s);
  EXPECT_GT(of_class("backup"), 30) << "10 Mbit/s is only what it has carried so far";
  conditions.is_full = true;
  run_for(3s);
  EXPECT_NEAR(of_class("backup"), 5, 0.1);
}

TEST_F(Schedule, AReloadLosesNoFrameOfAClassThatComesOrGoes) {
  const auto push = [&](const char* name) {
    scheduler.push({.type = FrameType::kData, .account = {class_id(name)}});
  };
  configure(std::nullopt, {{"old"}});
  push("old");
  push("new");
  configure(std::nullopt, {{"new"}});
  for (const char* name : {"old", "new"})
    EXPECT_EQ(scheduler.backlog({class_id(name)}, {}), Frame().wire_size());
  EXPECT_TRUE(scheduler.pop_bulk() && scheduler.pop_bulk() && scheduler.empty());
}

// An offload header, then IPv4 with this type of service and a true checksum, and 1000 bytes of protocol 253.
std::vector<uint8_t> ipv4_packet(uint8_t tos) {
  std::vector<uint8_t> bytes(10);
  bytes.insert(bytes.end(),
               {0x45, tos, 0x03, 0xfc, 0,  0, 0, 0, 64, 253, 0x62, static_cast<uint8_t>(0x03 - tos),
                10,   0,   0,    1,    10, 0, 0, 2});
  bytes.resize(1030);
  return bytes;
}

TEST_F(Schedule, MarksPacketsThatAllowItAndDropsTheRest) {
  for (const uint8_t ecn : {0, 1, 2}) {
    configure(8_mbit);
    const ClassReport before = scheduler.report().classes[0];
    for (int count = 0; count < 500; ++count) scheduler.push(packet(ipv4_packet(ecn)));
    uint64_t marked = 0;
    for (; !scheduler.empty(); context.now += 100us) {
      const std::optional<Frame> frame = scheduler.pop_bulk();
      if (!frame || frame->body.view()[11] == ecn) continue;
      EXPECT_TRUE(std::ranges::equal(frame->body.view(), ipv4_packet(3)));
      ++marked;
    }
    const ClassReport after = scheduler.report().classes[0];
    EXPECT_EQ(after.marked_packets - before.marked_packets, marked);
    EXPECT_EQ(marked > 0, ecn != 0);
    EXPECT_EQ(after.dropped_packets > before.dropped_packets, ecn == 0);
  }
}

TEST_F(Schedule, AFloodThatIgnoresMarksStillHasABoundedQueue) {
  configure(1_mbit);
  for (uint64_t count = 0; count < 10'000; ++count, context.now += 1ms) {
    Frame frame = packet(ipv4_packet(1));
    frame.flow.number = count % 2 == 0 ? 0 : count;
    scheduler.push(std::move(frame));
    scheduler.pop_bulk();
  }
  EXPECT_LT(scheduler.report().classes[0].backlog, Bytes{2'500'000});
}

TEST_F(Schedule, NamesTheBusiestHosts) {
  configure(20_mbit);
  for (const char* address : {"10.1.0.9", "fd00::9"}) {
    const bool is_v4 = address[0] == '1';
    add({.host = static_cast<uint32_t>(context.hosts.enter(*IpAddress::parse(address))),
         .every = is_v4 ? 10ms : 5ms});
  }
  run_for(3s);
  const std::vector<HostReport> hosts = scheduler.report().busiest_hosts;
  ASSERT_EQ(hosts.size(), 2);
  EXPECT_EQ(hosts[0].address, "fd00::9");
  EXPECT_EQ(hosts[1].address, "10.1.0.9");
  EXPECT_NEAR(hosts[1].sending.bits_per_second, 3.45e6, 0.1e6);
}

}  // namespace
}  // namespace shortpipe::tunnel
