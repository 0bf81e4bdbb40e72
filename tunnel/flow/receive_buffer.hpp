#pragma once

#include <map>

#include "tunnel/flow/leg.hpp"

namespace shortpipe::tunnel {

// Puts a stream's chunks in order, whichever lanes they took and however often they were sent.
class ReceiveBuffer {
 public:
  uint64_t delivered() const { return delivered_; }
  uint64_t held() const { return held_; }

  bool has_next() const { return !chunks_.empty() && chunks_.begin()->first <= delivered_; }

  const std::map<uint64_t, Slice>& chunks() const { return chunks_; }
  // For a hand-over, without the chunks.
  void fields(auto& io) { io(delivered_); }

  void insert(uint64_t offset, Slice chunk);
  // Writes as much as is in order and the leg takes.
  void deliver(Leg& leg);

 private:
  std::map<uint64_t, Slice> chunks_;  // by offset
  uint64_t delivered_ = 0;
  uint64_t held_ = 0;
};

}  // namespace shortpipe::tunnel
