#pragma once

#include <deque>
#include <map>

#include "relay/http/snapshot.hpp"

namespace shortpipe::relay::http {

// The last minutes of this node and of every segment, so that a graph is full as soon as it is opened.
class History {
 public:
  struct NodePoint {
    Time time;
    Rate sending;
    Rate receiving;
    size_t flows = 0;
    Bytes memory;
  };

  struct SegmentPoint {
    struct Direction {
      bool up = false;
      float sending_bps = 0;
      float rtt_ms = 0;
      float loss = 0;
    };
    Time time;
    std::array<Direction, 2> sent_by;
  };

  void add(const Vitals& vitals, const NetworkView& network);

  // Oldest first.
  const std::deque<NodePoint>& node() const { return node_; }
  const std::deque<SegmentPoint>* find(tunnel::SegmentId segment) const;

 private:
  std::deque<NodePoint> node_;
  std::map<tunnel::SegmentId, std::deque<SegmentPoint>> segments_;
};

}  // namespace shortpipe::relay::http
