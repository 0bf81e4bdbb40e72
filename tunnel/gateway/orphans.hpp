#pragma once

#include <deque>
#include <unordered_set>

#include "tunnel/ip/ip_packet.hpp"
#include "tunnel/limits.hpp"

namespace shortpipe::tunnel {

// The connections whose other edge has died. If its whole machine did, the host behind it has heard nothing,
// and would wait for ever. Only that host knows its sequence numbers. So this edge sends it a stray ACK by
// way of the site's other edge, and resets the connection with the numbers from its answer.
//
// A tuple is that of the packets to that host.
class Orphans {
 public:
  explicit Orphans(uint64_t secret) : open_(0, TupleHash{secret}) {}

  void add(const Tuple& tuple, Time now) {
    if (probes_.size() < kMaxFlows && open_.insert(tuple).second) probes_.push_front({tuple, now});
  }
  // The host has answered. Returns whether it was an orphan.
  bool settle(const Tuple& tuple) { return !open_.empty() && open_.erase(tuple) > 0; }

  // A few of those that are due.
  std::vector<Tuple> take_due(Time now) {
    std::vector<Tuple> due;
    while (!probes_.empty() && probes_.front().at <= now && due.size() < 4 * kFlowsPerTurn) {
      const Probe probe = probes_.front();
      probes_.pop_front();
      if (probe.left == 0) open_.erase(probe.tuple);
      if (!open_.contains(probe.tuple)) continue;
      due.push_back(probe.tuple);
      probes_.push_back({probe.tuple, now + kInterval, probe.left - 1});
    }
    return due;
  }

 private:
  // Together, longer than VRRP or a routing protocol takes to give the host its new gateway.
  static constexpr Duration kInterval = 2s;
  static constexpr int kTries = 6;

  struct Probe {
    Tuple tuple;
    Time at;
    int left = kTries;
  };

  std::deque<Probe> probes_;
  std::unordered_set<Tuple, TupleHash> open_;
};

}  // namespace shortpipe::tunnel
