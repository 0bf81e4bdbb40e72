#pragma once

#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tunnel/context.hpp"
#include "tunnel/mesh/codel.hpp"
#include "tunnel/wire/frame.hpp"

namespace shortpipe::tunnel {

// DATA and PACKET frames that wait for a segment: a queue for each flow, served in equal shares of bytes.
// A flow that has just arrived goes first. Only packets are dropped for waiting too long.
class FairQueue {
 public:
  explicit FairQueue(Context& context) : context_(context) {}

  void push(Frame frame);
  std::optional<Frame> pop(const Codel::Parameters& codel);
  bool empty() const { return queues_.empty(); }
  size_t backlog(const FlowId& flow) const;

  // Drops a flow's frames that start at or after `offset`.
  void cancel(const FlowId& flow, uint64_t offset);
  // Drops the later half of the longest queue that is not this node's own data, and returns the frame with
  // the lowest offset among them.
  std::optional<Frame> shed();
  void clear();

 private:
  struct Waiting {
    Frame frame;
    Time since;
  };
  struct Queue {
    FlowId flow;
    std::list<Waiting> frames;
    size_t bytes = 0;
    int64_t deficit = 0;
    Codel codel;
  };

  Context& context_;
  Time next_search_at_;  // after `shed` has found nothing
  std::list<Queue> new_;
  std::list<Queue> old_;
  std::unordered_map<FlowId, std::list<Queue>::iterator, OwnHash> queues_;
};

}  // namespace shortpipe::tunnel
