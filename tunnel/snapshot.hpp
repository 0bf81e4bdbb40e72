#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tunnel/counters.hpp"
#include "tunnel/flow_state.hpp"
#include "tunnel/notices.hpp"
#include "tunnel/sharing_report.hpp"
#include "tunnel/tuning/meter.hpp"
#include "tunnel/wire/messages.hpp"

// Copies of a node's state. `status`, the dashboard, the metrics, the probes and the log all read these, and
// nothing else. They may go to another thread.
namespace shortpipe::tunnel {

enum class Condition : uint8_t { kDown, kSilent, kDegraded, kUp };
inline std::string_view name_of(Condition condition) {
  return std::array{"down", "silent", "degraded", "up"}.at(static_cast<size_t>(condition));
}

// What the sender of one direction has chosen.
struct Tuning {
  std::string congestion;
  std::optional<Bytes> buffer;  // unset: left to the kernel
  unsigned lanes = 0;
  TransportState transport_state;
};

// The direction in which this node sends.
struct SegmentSnapshot {
  SegmentId id{};
  std::string peer;
  std::string name;
  bool standby = false;
  Condition condition{};
  Time up_since;
  Measurements measured;
  Tuning tuning;
  std::string reasons;  // for the tuning
  std::string trouble;  // why it is down, or has fallen back to TCP
  SharingReport sharing;
  bool metered = false;
  Bytes wire_sent;  // at the IP layer, with handshakes, acknowledgements and repairs
  Bytes wire_received;
  InflowReport inflow;

  bool up() const { return condition != Condition::kDown; }
  // Why it is down, or carried as it is.
  std::string explanation() const {
    if (!up()) return trouble;
    return tuning.transport_state.fallback ? "no QUIC: " + trouble + "; " + reasons : reasons;
  }
};

// What bonded or duplicated traffic has crossed one path to another edge.
struct PathShare {
  Route route;                // from this edge
  std::vector<NodeId> nodes;  // along it, as far as they are known
  Bytes sent;
  Bytes received;
};

// The same for all of this edge's traffic. A path is forgotten an hour after its last use.
struct PathSnapshot {
  NodeId edge{};  // at its far end
  PathShare total;
  Rate sending;  // over the last second or so
  Rate receiving;
  bool up = false;
};

// Taking it costs nothing for each flow or distant node.
struct NodeSnapshot {
  Time taken;
  std::string name;
  Duration started{};  // since 1970
  uint64_t file_digest = 0;
  bool leaving = false;
  Time forwarded_at;  // when it last passed on a frame of other edges
  size_t flows = 0;
  Bytes memory_used;
  Bytes memory_budget;
  Counters counters;
  std::vector<SegmentSnapshot> segments;  // in the file's order
  std::vector<PathSnapshot> paths;        // by edge
  bool has_namesake = false;
  bool holds_virtual_ip = false;
  EndToEnd end_to_end{};
  std::vector<ShunnedPath> shunned_paths;
};

// Another node that can be reached, whether or not this node's file has it.
struct PeerSnapshot {
  NodeId id{};
  uint64_t file_digest = 0;
  bool leaving = false;
  Route route;
  std::vector<NodeId> nodes;  // along the route, from this one
  Duration cost{};
  bool bonds = false;       // false for an older release, with which each flow keeps to one path
  Seal seal{};              // on `route`
  bool is_partner = false;  // the file lets the two have traffic for each other
  bool holds_virtual_ip = false;
};

// The traffic to one node has changed its route.
struct RouteMove {
  NodeId destination{};
  Route from;
  Route to;
  std::string reason;
};

// Every node and segment of the file, with what has been flooded about it.
struct NetworkSnapshot {
  struct Node {
    std::string name;
    bool reachable = false;
    std::vector<Prefix> prefixes;  // the first few
    std::optional<Seal> seal;      // for an edge that can be reached, and that this one may have traffic for
  };

  struct Direction {
    enum class State { kUp, kDown, kUnknown };  // what an unreachable node last said is out of date

    State state = State::kUnknown;
    Duration rtt{};
    double loss = 0;
    Rate sending;
    Tuning tuning;
    std::string why;  // it is tuned so, or down; only for this node's own
  };

  struct Segment {
    SegmentId id{};
    std::string name;
    bool standby = false;
    std::array<std::string, 2> between;
    std::array<Direction, 2> sent_by;
    bool metered = false;
  };

  Time taken;
  std::vector<Node> nodes;
  std::vector<Segment> segments;
};

// Who ended a flow, and why.
struct FlowOutcome {
  enum class Party { kOwnHost, kOtherHost, kThisEdge, kOtherEdge };
  Party by{};                  // after a clean end, the first to finish its stream
  std::optional<Cause> cause;  // none: both streams arrived whole

  void fields(auto& io) { io(by, cause); }
};

struct FlowSnapshot {
  uint64_t key = 0;  // the same in each snapshot of the flow
  bool is_origin = false;
  Endpoint source;
  Endpoint destination;
  std::string forward;
  Route route;                // from this edge
  std::vector<NodeId> nodes;  // along it, as far as they are known
  bool has_route = false;
  FlowState state{};
  bool is_half_closed = false;
  Duration age{};
  Bytes sent;  // and acknowledged
  Bytes received;
  Bytes buffered;
  FlowOutcome outcome;            // once it is closed
  Paths paths = Paths::kBest;     // as agreed by both edges
  std::vector<PathShare> shares;  // empty with `best`
  Seal seal{};
  HostPort target;  // of a proxy's flow
  ClassId traffic_class{};
  bool is_udp = false;
  Rate sending_rate;  // over the last second or so
  Rate receiving_rate;
  std::optional<Limit> sending_limit;  // none if it is idle, or the other edge does not tell
  std::optional<Limit> receiving_limit;
};

// What one edge's own file makes of a conversation.
struct Ruling {
  enum Verdict : uint8_t { kCarried, kNotItsDestination, kNotItsSource, kRejected };

  Verdict verdict = kCarried;
  Mode mode = Mode::kSplit;
  std::vector<uint32_t> lines;  // of the rules that match; a rejecting one alone
  std::string traffic_class;
  Paths paths = Paths::kBest;
  std::optional<NodeId> exit;
  std::optional<Route> route;

  // For the far edge's answer.
  void fields(auto& io) { io(verdict, lines); }
};

// As many flows as one turn of the loop has time for.
struct FlowPage {
  std::vector<FlowSnapshot> flows;
  uint64_t next = 0;  // the cursor of the next page; 0 after the last
};

}  // namespace shortpipe::tunnel
