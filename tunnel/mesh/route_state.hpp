#pragma once

#include <vector>

#include "tunnel/mesh/cost.hpp"

namespace shortpipe::tunnel {

// Why a segment that is up is still a last resort, from the mildest reason on.
enum class Drawback : uint8_t { kNone, kMetered, kStandby, kLeaving, kShunned, kSilent };

// A route from this node, summed up from what its nodes have flooded.
struct RouteState {
  bool up = false;
  uint64_t epoch = 0;         // changes whenever frames may have been lost on it, in either direction
  std::vector<NodeId> nodes;  // as far as they are known
  Duration min_rtt{};
  Duration transit_time{};
  Rate bottleneck;  // as measured
  Rate ceiling;     // as hoped for, where segments have not shown their limit yet
  Cost cost;
  Drawback drawback{};  // the worst
  bool degraded = false;
  bool settling = false;
  bool has_datagrams = false;  // some segment carries packets in those

  // Traffic has no reason to flee it.
  bool is_sound() const { return up && drawback <= Drawback::kStandby; }
};

}  // namespace shortpipe::tunnel
