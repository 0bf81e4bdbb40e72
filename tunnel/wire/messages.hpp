#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "base/address.hpp"
#include "base/keys.hpp"
#include "base/units.hpp"
#include "tunnel/wire/ids.hpp"
#include "tunnel/wire/transport_state.hpp"

// The bodies of frames. docs/wire-format.md explains them.
namespace shortpipe::tunnel {

inline constexpr uint16_t kProtocolVersion = 1;
inline constexpr uint8_t kExpressLane = 0;
inline constexpr uint8_t kFirstBulkLane = 1;

// What a node can do beyond version 1. A feature is used only where the nodes that it needs have its bit.
enum Capability : uint32_t {
  kFloodsInBatches = 1,
  kNeedsNoFigures = 2,     // it has no dashboard, and so no use for the measurements that are only for people
  kRepeatsEnds = 4,        // see UnconfirmedEnds
  kChoosesTransport = 8,   // it follows `transport: auto`, and takes stamps, PROTECTED and MEASURE
  kBonds = 16,             // it reports arrivals, drops the copies of packets, and answers over several paths
  kSigns = 32,             // its announcements
  kSeals = 64,             // its file does not say `end_to_end: off`
  kHoldsVirtualIp = 128,   // its site's
  kHasYourNamesake = 256,  // only in the HELLO that answers a process whose name a newer one has
  kTellsLimits = 512,      // of its flows
  // Set by a node on the way, which had to leave out segments that are up.
  kIsCutShort = 1U << 31,
};

// The first frame each way on a lane.
struct Hello {
  uint16_t oldest_version = kProtocolVersion;
  uint16_t newest_version = kProtocolVersion;
  SegmentId segment{};
  uint8_t lane = 0;
  uint64_t incarnation = 0;
  uint64_t started = 0;
  uint32_t capabilities = 0;

  void fields(auto& io) {
    io(oldest_version, newest_version, segment, lane, incarnation, started);
    io.optional(capabilities);
  }
};

// What a sender asks of its neighbour.
struct Needs {
  uint8_t bulk_lanes = 1;
  Bytes receive_buffer;
  uint16_t max_segment_size = 0;  // of TCP, for lanes yet to be dialled; 0 leaves it to the kernel

  void fields(auto& io) { io(bulk_lanes, receive_buffer, max_segment_size); }
  bool operator==(const Needs&) const = default;
};

// Which key a node signs with, in its neighbour's word. It tells a forgery from a key that a file lacks.
enum class KeyHint : uint16_t { kUnknown = 0, kNone = 1 };

inline KeyHint hint_of(const PublicKey& key) {
  return static_cast<KeyHint>(std::max(key.bytes[0] << 8 | key.bytes[1], 2));
}

// One direction of a segment, as its sender sees it.
struct SegmentState {
  SegmentId id{};
  NodeId peer{};
  bool up = false;
  uint32_t breaks = 0;  // rises whenever frames may have been lost
  Duration min_rtt{};
  Duration transit_time{};  // a round trip, with queueing and the repair of losses
  Rate capacity;            // the most that it was lately seen to carry
  bool was_full = false;    // so `capacity` is its limit, and not just a lower bound

  // For routing.
  bool standby = false;
  bool silent = false;    // its heartbeat is overdue
  bool degraded = false;  // it is much worse than usual
  bool settling = false;  // it failed a short while ago
  Rate speed;             // what a bulk flow may expect
  double loss = 0;

  // For people.
  Duration rtt{};
  Rate sending;
  std::string congestion;
  Bytes buffer;  // zero: left to the kernel
  uint8_t lanes = 0;
  TransportState transport_state;

  // For bonds.
  bool metered = false;  // and not a standby segment in the file. `standby` is set too, for the first release
  SegmentId shared_queue{};  // the same for those of this node's segments that pass one bottleneck; else zero

  KeyHint peer_key{};

  void fields(auto& io) {
    first_fields(io);
    if (!io.is_reading() && !metered && shared_queue == SegmentId() && peer_key == KeyHint::kUnknown) return;
    io.optional(metered, shared_queue);
    io.optional(peer_key);
  }
  // Those that the first release keeps when it sends a STATE again.
  void first_fields(auto& io) {
    io(id, peer, up, breaks, min_rtt, transit_time, capacity, was_full);
    io(standby, silent, degraded, settling, speed, loss, rtt, sending, congestion, buffer, lanes);
    io.optional(transport_state);
  }
  // All that must be flooded at once when it changes.
  auto shape() const {
    return std::tuple(id, up, breaks, standby, silent, degraded, settling, metered, shared_queue, peer_key);
  }
};

// A STATE holds its node's capabilities as a segment with this identifier, which is down and leads back to
// the node. A field at the end would not do: the first release drops those when it sends a STATE again.
// For the same reason, the node's signature stands in this record's `congestion`, and its release in
// `buffer`.
inline constexpr SegmentId kCapabilityRecord{0};

inline SegmentState capability_record(NodeId node, uint32_t capabilities, uint64_t release = 0) {
  return {.id = kCapabilityRecord, .peer = node, .breaks = capabilities, .buffer = {release}};
}

// Flooded to every node.
struct NodeState {
  NodeId node{};
  uint64_t incarnation = 0;
  uint64_t started = 0;
  uint64_t sequence = 0;               // the higher replaces the lower
  std::vector<SegmentState> segments;  // by identifier
  bool leaving = false;
  uint64_t file_digest = 0;
  std::optional<PublicKey> signer;  // not on the wire: the key of this node's file that has signed it

  void fields(auto& io) { io(node, incarnation, started, sequence, segments, leaving, file_digest); }
  bool has(Capability capability) const {
    return !segments.empty() && segments[0].id == kCapabilityRecord && (segments[0].breaks & capability) != 0;
  }
};

struct Open {
  uint64_t acceptor_incarnation = 0;  // so that a restarted edge does not dial a second time
  Bytes window;
  Endpoint source;
  Endpoint destination;
  std::string forward;  // if named, the exit dials that forward's target
  uint8_t dscp = 0;     // of the client's SYN
  Paths paths = Paths::kBest;
  bool keeps_to_nodes = false;  // its other paths must pass the same nodes as this frame
  HostPort target;              // that a proxy's client has asked for

  void fields(auto& io) {
    io(acceptor_incarnation, window, source, destination, forward, dscp);
    const bool goes_on = io.is_reading() || !target.host.empty();
    if (goes_on || paths != Paths::kBest) io.optional(paths, keeps_to_nodes);
    if (goes_on) io.optional(target.host, target.port);
  }
};

// What holds one direction of a flow back.
struct Limit {
  enum Kind : uint8_t {
    kSendingProgram,
    kSendingLeg,
    kClass,
    kSegment,
    kSendingMemory,
    kReceivingLeg,
    kReceivingProgram,
    kReceivingMemory,  // the sender tells of this too, as only it knows that a grant is too small
  };

  Kind kind = kSendingProgram;
  SegmentId segment{};  // with kClass and kSegment

  bool operator==(const Limit&) const = default;
};

// What one edge can see of that.
struct Limits {
  Limit sending;
  Limit::Kind receiving = Limit::kSendingProgram;  // which stands for anything before this edge

  void fields(auto& io) { io(sending.kind, sending.segment, receiving); }
  bool operator==(const Limits&) const = default;
};

// The body of OPENED and ACK: how far beyond the acknowledged bytes the other edge may send.
struct Grant {
  Bytes window;
  Limits limits;

  void fields(auto& io) {
    io(window);
    if (io.is_reading() || limits != Limits()) io.optional(limits);
  }
};

// Of a stream.
struct Range {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
  void fields(auto& io) { io(offset, size); }
};

struct Arrived {
  Bytes window;               // as in Grant
  std::vector<Range> ranges;  // since the last report on this route, whether or not they were news

  void fields(auto& io) { io(window, ranges); }
};

enum class Cause : uint8_t {
  kAborted = 0,
  kRefused = 1,
  kHostUnreachable = 2,
  kNetworkUnreachable = 3,
  kProhibited = 4,
  kTimedOut = 5,
  kOverloaded = 6,
  kUnknownFlow = 7,
  kStopping = 8,
};

struct Reset {
  Cause cause = Cause::kAborted;
  bool by_host = false;  // and not by the edge itself

  void fields(auto& io) { io(cause, by_host); }
};

}  // namespace shortpipe::tunnel
