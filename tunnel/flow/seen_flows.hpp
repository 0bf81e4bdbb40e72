#pragma once

#include <map>

#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// The flows whose OPEN this edge has acted on, so that a repeated one never dials twice.
// An origin numbers its flows to each edge in a row, so this holds a few ranges however many have passed.
class SeenFlows {
 public:
  bool contains(const FlowId& flow) const {
    const auto after = ranges_.upper_bound(flow);
    return after != ranges_.begin() && reaches(*std::prev(after), flow, 0);
  }

  void insert(const FlowId& flow) {
    if (contains(flow)) return;
    auto range = ranges_.upper_bound(flow);
    if (range != ranges_.begin() && reaches(*std::prev(range), flow, 1)) {
      (--range)->second = flow.number;
    } else {
      range = ranges_.emplace_hint(range, flow, flow.number);
    }
    if (const auto next = std::next(range); next != ranges_.end() && reaches(*range, next->first, 1)) {
      range->second = next->second;
      ranges_.erase(next);
    }
  }

  size_t ranges() const { return ranges_.size(); }

 private:
  using Ranges = std::map<FlowId, uint64_t>;  // the first flow of a range, and the number of its last

  static bool reaches(const Ranges::value_type& range, const FlowId& flow, uint64_t slack) {
    return range.first.origin == flow.origin && range.first.incarnation == flow.incarnation &&
           flow.number <= range.second + slack;
  }

  Ranges ranges_;
};

}  // namespace shortpipe::tunnel
