#pragma once

#include <map>

#include "base/units.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// The flows whose OPEN this edge has acted on, so that a repeated one never dials twice.
// An origin numbers its flows to each edge in a row, so this holds a few ranges however many have passed.
class SeenFlows {
 public:
  // No OPEN is under way for nearly this long.
  static constexpr Duration kMemory = 10min;

  bool contains(const FlowId& flow) const {
    const auto after = ranges_.upper_bound(flow);
    return after != ranges_.begin() && reaches(*std::prev(after), flow, 0);
  }

  void insert(const FlowId& flow, Time now) {
    if (contains(flow)) return;
    auto range = ranges_.upper_bound(flow);
    if (range != ranges_.begin() && reaches(*std::prev(range), flow, 1)) {
      (--range)->second.last = flow.number;
    } else {
      range = ranges_.emplace_hint(range, flow, Range{flow.number, now});
    }
    if (const auto next = std::next(range); next != ranges_.end() && reaches(*range, next->first, 1))
      join(range);
  }

  // Closes the gaps that OPENs have left which never came, and forgets the processes that are long gone.
  void expire(Time now, const auto& is_alive) {
    for (auto range = ranges_.begin(); range != ranges_.end();) {
      const auto next = std::next(range);
      if (next != ranges_.end() && is_same_process(range->first, next->first) &&
          now - next->second.began > kMemory) {
        join(range);
        continue;
      }
      std::optional<Time>& gone_since = range->second.gone_since;
      gone_since = is_alive(range->first) ? std::nullopt : std::optional(gone_since.value_or(now));
      if (now - gone_since.value_or(now) > kMemory) ranges_.erase(range);
      range = next;
    }
  }

  void for_each(const auto& take) const {
    for (const auto& [first, range] : ranges_) take(first, range.last, range.began);
  }
  // One that `for_each` has given.
  void insert_range(const FlowId& first, uint64_t last, Time began) { ranges_[first] = {last, began}; }

  size_t ranges() const { return ranges_.size(); }

 private:
  struct Range {
    uint64_t last = 0;
    Time began;
    std::optional<Time> gone_since;
  };
  using Ranges = std::map<FlowId, Range>;  // by their first flows

  static bool is_same_process(const FlowId& a, const FlowId& b) {
    return a.origin == b.origin && a.incarnation == b.incarnation;
  }
  static bool reaches(const Ranges::value_type& range, const FlowId& flow, uint64_t slack) {
    return is_same_process(range.first, flow) && flow.number <= range.second.last + slack;
  }
  void join(Ranges::iterator range) {
    range->second.last = std::next(range)->second.last;
    ranges_.erase(std::next(range));
  }

  Ranges ranges_;
};

}  // namespace shortpipe::tunnel
