#pragma once

#include "base/slice.hpp"
#include "tunnel/settings.hpp"

namespace shortpipe::tunnel {

struct Counters {
  uint64_t lanes_broken = 0;
  uint64_t flows_opened = 0;
  uint64_t flows_reset = 0;
  uint64_t flows_refused = 0;
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t packets_dropped = 0;
  uint64_t packets_rejected = 0;
  uint64_t spoofed = 0;
  uint64_t resent_bytes = 0;
  uint64_t shed_bytes = 0;
};

// What all the parts of one node share.
struct Context {
  Settings settings;
  Time now;
  MemoryBudget memory{settings.memory};
  Counters counters;
};

}  // namespace shortpipe::tunnel
