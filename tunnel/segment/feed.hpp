#pragma once

#include <vector>

#include "tunnel/schedule/scheduler.hpp"

namespace shortpipe::tunnel {

class QuicCarrier;

// Hands a segment's waiting frames to one carrier, and names this node's flows whose queue got shorter.
class Feed {
 public:
  // With `datagrams`, packets and protected frames whose turn comes first leave by those meanwhile. So one
  // order holds for both carriers of a mixed segment.
  Feed(Context& context, Scheduler& queue, FrameKinds kinds, std::vector<FlowId>& served,
       QuicCarrier* datagrams = nullptr)
      : context_(context), queue_(queue), kinds_(kinds), served_(served), datagrams_(datagrams) {}

  // For a lane that takes express frames, bulk ones, or both.
  std::optional<Frame> next(bool express, bool bulk);
  bool has_bulk() const { return queue_.waits_for_lanes(kinds_); }

 private:
  std::optional<Frame> next_bulk();
  // False if it cannot leave after all.
  bool prepare(Frame& frame);

  Context& context_;
  Scheduler& queue_;
  FrameKinds kinds_;
  std::vector<FlowId>& served_;
  QuicCarrier* datagrams_;
};

}  // namespace shortpipe::tunnel
