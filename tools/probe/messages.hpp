#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "tunnel/snapshot.hpp"

// What probes say to each other, and their bounds. docs/measuring.md explains them.
namespace shortpipe::tools::probe {

// The `forward` of an OPEN. The number is the version: a node refuses one that it does not know.
inline constexpr std::string_view kAskService = "@ask/1";
inline constexpr std::string_view kSinkService = "@sink/1";

// The pace of the tuner, whose view of a segment is what a reading reports.
inline constexpr Duration kAskInterval = 100ms;
// For an answer. It spans several TCP time-outs in a row, and ends before a control client gives up.
inline constexpr Duration kPatience = 8s;
// A node ends a call, and any load that it ordered, when no question has come for this long.
inline constexpr Duration kLease = 10s;
// The same, however many questions come.
inline constexpr Duration kLongestCall = 15min;
inline constexpr size_t kMaxCalls = 128;
// The busiest that a reading lists. A bond has fewer, but paths are remembered after they leave it.
inline constexpr size_t kMaxPathReadings = 32;

inline constexpr Duration kLongestTest = 10min;

// A conversation that a host of the asker might start.
struct Attempt {
  uint8_t protocol = 0;
  Endpoint source;
  Endpoint destination;  // with no port, no rule for a port matches

  void fields(auto& io) { io(protocol, source, destination); }
};

// Each question states all that its asker wants, and replaces the one before. An empty one is an echo.
struct Question {
  std::vector<tunnel::SegmentId> watch;  // segments to report on; two at most
  bool reserve = false;                  // keep other speed tests away, and take a sink
  std::vector<tunnel::SegmentId> route;  // send an echo along this; needs `reserve`
  bool load = false;                     // and send to the sink at its end, as fast as it goes
  bool bonded = false;                   // over every path to that node, and report on each
  std::optional<Attempt> attempt;        // say what becomes of it here

  void fields(auto& io) {
    io(watch, reserve, route, load);
    if (io.is_reading() || bonded || attempt) io.optional(bonded);
    if (io.is_reading() || attempt) io.optional(attempt);
  }
};

// One direction of a segment, as its sender sees it now.
struct SegmentReading {
  tunnel::SegmentId id{};
  bool up = false;
  Duration rtt{};
  Duration min_rtt{};
  double loss = 0;
  uint64_t packets = 0;  // ever sent
  uint64_t retransmitted_packets = 0;
  Rate sending;
  Rate capacity;
  bool backlogged = false;
  bool buffer_limited = false;
  bool queueing = false;  // or a short queue has just overflowed
  Bytes buffer;           // zero: left to the kernel
  uint8_t lanes = 0;
  std::string congestion;
  std::string reason;  // for its tuning, or why it is down
  Rate shaped_to;      // its `rate`, while that holds it back; otherwise zero
  tunnel::TransportState transport_state;

  void fields(auto& io) {
    io(id, up, rtt, min_rtt, loss, packets, retransmitted_packets, sending, capacity);
    io(backlogged, buffer_limited, queueing, buffer, lanes, congestion, reason, shaped_to);
    io.optional(transport_state);
  }
};

// All the bonded and duplicated traffic that an edge has sent on one path.
struct PathReading {
  std::vector<tunnel::SegmentId> route;
  Bytes sent;

  void fields(auto& io) { io(route, sent); }
};

// The answer to a question.
struct Reading {
  std::string refusal;  // why the node cannot do as asked
  std::vector<SegmentReading> segments;
  // The rest is zero without `reserve`. The counts have no fixed start.
  uint64_t clock_us = 0;
  uint64_t running_us = 0;  // on a CPU
  uint64_t waiting_us = 0;  // for one
  Bytes sunk;
  Bytes shed;
  Bytes held;
  Bytes memory;
  std::vector<Duration> echoes;          // that came back since the last reading
  std::vector<PathReading> paths;        // to the sink, with `bonded`
  std::optional<tunnel::Ruling> ruling;  // on the attempt

  const SegmentReading* find(tunnel::SegmentId id) const {
    const auto found = std::ranges::find(segments, id, &SegmentReading::id);
    return found == segments.end() ? nullptr : &*found;
  }
  void fields(auto& io) {
    io(refusal, segments, clock_us, running_us, waiting_us, sunk, shed, held, memory, echoes);
    if (io.is_reading() || !paths.empty() || ruling) io.optional(paths);
    if (io.is_reading() || ruling) io.optional(ruling);
  }
};

}  // namespace shortpipe::tools::probe
