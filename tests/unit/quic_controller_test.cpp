#include <gtest/gtest.h>

#include "relay/quic/controller.hpp"
#include "relay/quic/convert.hpp"

namespace shortpipe::relay::quic {
namespace {

// Plays ngtcp2's part, on a path of 100 ms.
class QuicController : public testing::Test {
 protected:
  static constexpr size_t kHeader = 28;
  static constexpr library::Packet kPacket{.size = 1472};

  QuicController() {
    controller.install(place_.algorithm, nullptr, statistics_, nullptr);
    controller.apply({.congestion = "fixed", .pacing_limit = 12_mbit});  // a packet each millisecond
  }

  // Returns how many packets the controller let out. None is acknowledged.
  int send_for(Duration time) {
    int packets = 0;
    for (const Time end = now + time; now < end; now += 100us) {
      for (; controller.allowance() > 0; ++packets) {
        statistics_.in_flight += kPacket.size;
        place_.algorithm.on_packet_sent(&place_.algorithm, &statistics_, &kPacket);
        controller.on_written(kPacket.size);
      }
    }
    return packets;
  }

  void lose_all_in_flight() {
    library::Algorithm* hook = &place_.algorithm;
    for (; statistics_.in_flight > 0; statistics_.in_flight -= kPacket.size) {
      hook->on_packet_lost(hook, &statistics_, &kPacket, to_library(now));
      hook->on_congestion(hook, &statistics_, to_library(now), kPacket.size, to_library(now));
    }
    hook->on_persistent_congestion(hook, &statistics_, to_library(now));
  }

  Time now{1h};
  Controller controller{now, kHeader};

 private:
  library::LossBased place_{};
  library::Statistics statistics_{.min_rtt = to_library(100ms), .smoothed_rtt = to_library(100ms)};
};

TEST_F(QuicController, AFixedRateCountsHeadersAndIgnoresLoss) {
  int packets = 0;
  for (int round = 0; round < 10; ++round) {
    packets += send_for(100ms);
    lose_all_in_flight();
  }
  EXPECT_NEAR(packets, 1000, 4);
}

TEST_F(QuicController, AFixedRateStopsAtItsWindow) {
  EXPECT_NEAR(send_for(1s), 230, 2);  // twice 105 ms, and the spare packets
}

TEST_F(QuicController, AcknowledgingAFastDownloadDoesNotHoldUpWhatIsSentNext) {
  for (int each = 0; each < 100'000; ++each) controller.on_written(40);
  EXPECT_EQ(controller.measure().wire_bytes, 100'000 * (40 + kHeader));
  EXPECT_TRUE(controller.allows_urgent());
  EXPECT_NEAR(send_for(100ms), 100, 4);
}

}  // namespace
}  // namespace shortpipe::relay::quic
