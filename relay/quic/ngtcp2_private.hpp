#pragma once

#include <ngtcp2/ngtcp2.h>

#include <array>

// ngtcp2 has no public way to supply a congestion control, and a segment needs two that it lacks: a fixed
// rate, and a BBR that bears heavy loss. So the library is linked statically, and controller.cpp defines the
// function that would set up its own BBR. These are the private types that pass through that function, as
// they are laid out in lib/ngtcp2_cc.h and lib/ngtcp2_conn_stat.h. Compare those before changing the version.
static_assert(NGTCP2_VERSION_NUM == 0x010b00);

namespace shortpipe::relay::quic::library {

struct Statistics {
  ngtcp2_duration latest_rtt;
  ngtcp2_duration min_rtt;
  ngtcp2_duration smoothed_rtt;
  std::array<uint64_t, 11> timers;  // not used here
  uint64_t window;
  uint64_t slow_start_threshold;
  ngtcp2_tstamp recovery_began;
  uint64_t in_flight;
  size_t largest_packet;
  uint64_t delivered_per_second;
};

struct Packet {
  int64_t number;
  size_t size;
};

struct Acknowledgement {
  uint64_t in_flight_before;
  uint64_t delivered;
  uint64_t lost;
  uint64_t delivered_when_sent;
  ngtcp2_tstamp newest_sent_at;  // UINT64_MAX if the newest was known already
  ngtcp2_duration rtt;           // UINT64_MAX for none
};

struct Log;
struct RateSampler;

// Any of them may be null.
struct Algorithm {
  Log* log;
  void (*on_packet_acknowledged)(Algorithm*, Statistics*, const Packet*, ngtcp2_tstamp);
  void (*on_packet_lost)(Algorithm*, Statistics*, const Packet*, ngtcp2_tstamp);
  void (*on_congestion)(Algorithm*, Statistics*, ngtcp2_tstamp sent_at, uint64_t lost, ngtcp2_tstamp);
  void (*on_spurious_congestion)(Algorithm*, Statistics*, ngtcp2_tstamp);
  void (*on_persistent_congestion)(Algorithm*, Statistics*, ngtcp2_tstamp);
  void (*on_acknowledgement)(Algorithm*, Statistics*, const Acknowledgement*, ngtcp2_tstamp);
  void (*on_packet_sent)(Algorithm*, Statistics*, const Packet*);
  void (*on_rtt_sample)(Algorithm*, Statistics*, ngtcp2_tstamp);
  void (*on_new_path)(Algorithm*, Statistics*, ngtcp2_tstamp);
  void (*on_event)(Algorithm*, Statistics*, int, ngtcp2_tstamp);
};

// Room for the library's CUBIC or Reno. Each begins with its Algorithm, and the larger takes 320 bytes.
struct LossBased {
  Algorithm algorithm;
  std::array<uint64_t, 64> state;
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void ngtcp2_cc_cubic_init(LossBased*, Log*, RateSampler*);
void ngtcp2_cc_reno_init(LossBased*, Log*);
void ngtcp2_cc_bbr_init(Algorithm* place, Log* log, Statistics* statistics, RateSampler* sampler,
                        ngtcp2_tstamp, ngtcp2_rand, const ngtcp2_rand_ctx* context);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace shortpipe::relay::quic::library
