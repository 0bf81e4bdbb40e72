#pragma once

#include <functional>

#include "base/slice.hpp"
#include "tunnel/counters.hpp"
#include "tunnel/hosts.hpp"
#include "tunnel/long_queues.hpp"
#include "tunnel/notices.hpp"
#include "tunnel/settings.hpp"
#include "tunnel/wire/frame.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

// What all the parts of one node share.
struct Context {
  Settings settings;
  Time now;
  MemoryBudget memory{settings.memory};
  Counters counters;
  crypto::Pseudonyms pseudonyms{settings.key, settings.incarnation};
  HostBook hosts{pseudonyms};
  LongQueues long_queues;
  std::vector<Notice> notices;  // since the last turn
  bool leaving = false;         // it is about to stop, and takes no new flows
  uint32_t breaks = 0;  // of all segments, so that one that is removed and added never repeats a count
  bool holds_virtual_ip = false;
  std::optional<Time> namesake_seen_at;  // the last sign of another live process with this node's name
  // For a frame that awaits its seal, as it leaves. False if it has to be dropped.
  std::function<bool(Frame&)> seal;

  // One that is refused dials again well within this time.
  bool has_namesake() const { return namesake_seen_at && now - *namesake_seen_at < 3s; }
  void note_namesake() {
    if (!has_namesake()) {
      ++counters.name_clashes;
      notices.emplace_back(NameClash());
    }
    namesake_seen_at = now;
  }

  // One that this node's file lacks counts as `default`.
  TrafficClass class_of(ClassId id) const {
    for (const ClassId wanted : {id, ClassId()}) {
      for (const TrafficClass& each : settings.classes) {
        if (class_id(each.name) == wanted) return each;
      }
    }
    return {};
  }
  uint32_t capabilities() const {
    return kFloodsInBatches | kRepeatsEnds | kChoosesTransport | kBonds | kSigns | kTellsLimits |
           (holds_virtual_ip ? kHoldsVirtualIp : 0U) | (settings.end_to_end == EndToEnd::kOff ? 0U : kSeals) |
           (settings.has_dashboard ? 0U : kNeedsNoFigures);
  }
};

}  // namespace shortpipe::tunnel
