#pragma once

#include <algorithm>
#include <map>

#include "runtime/loop.hpp"

namespace shortpipe::relay {

// Those of the forwards' targets that have just failed. They are tried last for a while, so that only one
// client in that time waits to find out.
class DeadTargets {
 public:
  explicit DeadTargets(uint64_t& count) : count_(count) {}

  std::vector<HostPort> in_order(std::vector<HostPort> targets) const {
    const Time now = clock_now();
    std::ranges::stable_partition(targets, [&](const HostPort& target) {
      const auto dead = dead_until_.find(target);
      return dead == dead_until_.end() || dead->second < now;
    });
    return targets;
  }
  void note_dead(const HostPort& target) {
    ++count_;
    dead_until_[target] = clock_now() + kRest;
  }
  void note_alive(const HostPort& target) { dead_until_.erase(target); }

 private:
  static constexpr Duration kRest = 10s;

  uint64_t& count_;
  std::map<HostPort, Time> dead_until_;
};

}  // namespace shortpipe::relay
