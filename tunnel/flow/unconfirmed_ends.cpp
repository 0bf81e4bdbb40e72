#include "tunnel/flow/unconfirmed_ends.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

// A lane that has swallowed a frame is given up long before this.
constexpr Duration kBreakShowsWithin = 2min;

void UnconfirmedEnds::add(const Channel& channel) {
  if (ends_.size() == kMaxFlows) ends_.pop_front();
  ends_.push_back({channel, channel.route->state().epoch, context_.now});
}

void UnconfirmedEnds::tick() {
  for (size_t left = std::min(ends_.size(), 4 * kFlowsPerTurn); left > 0; --left) {
    if (review(ends_.front())) ends_.push_back(std::move(ends_.front()));
    ends_.pop_front();
  }
}

bool UnconfirmedEnds::review(End& end) {
  const RouteState& state = end.channel.route->state();
  const Duration age = context_.now - end.sent_at;
  if (state.up && state.epoch == end.epoch) return age < kBreakShowsWithin;
  const std::optional<Route> route = mesh_.router().pick(end.channel.edge);
  // With no route, the other edge's own time-out ends the flow.
  if (!route) return age < kBreakShowsWithin + context_.settings.path_timeout;
  end.channel.route = routes_.get(*route);
  end.epoch = end.channel.route->state().epoch;
  end.sent_at = context_.now;
  end.channel.send(FrameType::kReset, 0, kNoFlags, encode(Reset{Cause::kUnknownFlow}, context_.memory));
  return true;
}

}  // namespace shortpipe::tunnel
