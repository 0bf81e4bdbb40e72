#include "tunnel/mesh/mesh.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

// Windows need measurements only roughly, and every announcement crosses every segment.
bool worth_announcing(const SegmentState& told, const SegmentState& now) {
  const auto moved = [](double a, double b, double noise) {
    return std::abs(a - b) > std::min(a, b) / 4 + noise;
  };
  return told.was_full != now.was_full ||
         moved(told.capacity.bits_per_second, now.capacity.bits_per_second, 100e3) ||
         moved(to_seconds(told.min_rtt), to_seconds(now.min_rtt), 0.001) ||
         moved(to_seconds(told.transit_time), to_seconds(now.transit_time), 0.005);
}

}  // namespace

Mesh::Mesh(Context& context) : context_(context), router_(context.settings, topology_) {
  const Settings& settings = context.settings;
  for (const auto& [between, pinned] : settings.segments) {
    if (between[0] != settings.self && between[1] != settings.self) continue;
    const std::string& peer = between[0] == settings.self ? between[1] : between[0];
    segments_.try_emplace(segment_id(settings.self, peer), context, peer, pinned);
  }
  // A restarted node's count starts above its old one, unless the clock was set back; see `learn`.
  announced_.sequence = settings.started;
  announce();
}

void Mesh::send(Frame frame) {
  const auto next = segments_.find(frame.route[frame.hop]);
  if (next == segments_.end()) return;
  const bool droppable =
      frame.type == FrameType::kPacket || (frame.type == FrameType::kData && frame.hop > 0);
  next->second.push(std::move(frame));
  if (droppable && context_.memory.free() == 0) relieve_memory(next->second);
}

void Mesh::relieve_memory(Segment& segment) {
  const std::optional<Frame> dropped = segment.queue().shed();
  if (!dropped || dropped->type != FrameType::kData) return;
  send({.type = FrameType::kLost,
        .hop = static_cast<uint8_t>(dropped->route.size() - dropped->hop),
        .route = dropped->route.reversed(),
        .flow = dropped->flow,
        .position = dropped->position});
}

bool Mesh::receive(Segment& from, Frame frame, std::vector<Frame>& arrived) {
  return from.receive(std::move(frame), ready_) && dispatch(from, arrived);
}

bool Mesh::dispatch(Segment& from, std::vector<Frame>& arrived) {
  bool valid = true;
  for (Frame& frame : ready_) {
    if (frame.route.empty()) {
      valid = frame.type == FrameType::kState ? learn(from, frame) : frame.has(kOptional);
    } else if (frame.hop + 1U == frame.route.size()) {
      arrived.push_back(std::move(frame));
    } else {
      forward(from, std::move(frame));
    }
  }
  ready_.clear();
  return valid;
}

void Mesh::forward(Segment& from, Frame frame) {
  ++frame.hop;
  if (frame.type == FrameType::kReset) {
    from.queue().cancel(frame.flow, 0);
    const auto next = segments_.find(frame.route[frame.hop]);
    if (next != segments_.end()) next->second.queue().cancel(frame.flow, frame.position);
  }
  send(std::move(frame));
}

bool Mesh::learn(Segment& from, const Frame& frame) {
  const auto state = decode<NodeState>(frame.body);
  if (!state) return false;
  if (state->node == router_.self()) {
    // The word of another process under this name is going round. One that seems newer may be alive, and
    // should win, or may only have had its clock ahead.
    const bool may_outbid = state->started <= announced_.started || context_.now >= contest_again_at_;
    if (may_outbid && state->sequence >= announced_.sequence &&
        state->incarnation != announced_.incarnation) {
      contest_again_at_ = context_.now + 1min;
      announced_.sequence = state->sequence;
      announce();
    }
  } else if (topology_.learn(*state)) {
    for (auto& [id, segment] : segments_) {
      if (&segment != &from) segment.push(frame);
    }
  }
  return true;
}

void Mesh::tick(std::vector<Frame>& arrived) {
  bool news = false;
  auto told = announced_.segments.begin();
  for (auto& [id, segment] : segments_) {
    segment.tick(ready_);
    dispatch(segment, arrived);
    news = worth_announcing(*told++, segment.state()) || news;
  }
  if (news) announce();
}

void Mesh::announce_changes() {
  auto told = announced_.segments.begin();
  for (const auto& [id, segment] : segments_) {
    if (segment.breaks() != told++->breaks) return announce();
  }
}

void Mesh::announce() {
  const NodeState before = std::exchange(announced_, own_state());
  topology_.learn(announced_);
  const Frame announcement = frame_of(announced_);
  size_t index = 0;
  for (auto& [id, segment] : segments_) {
    // After a break, the neighbour may have missed anything.
    if (index < before.segments.size() && before.segments[index++].breaks != segment.breaks()) {
      for (const auto& [node, state] : topology_.states()) segment.push(frame_of(state));
    } else {
      segment.push(announcement);
    }
  }
}

NodeState Mesh::own_state() const {
  NodeState state{router_.self(), context_.settings.incarnation, context_.settings.started,
                  announced_.sequence + 1};
  for (const auto& [id, segment] : segments_) state.segments.push_back(segment.state());
  return state;
}

Frame Mesh::frame_of(const NodeState& state) const {
  return {.type = FrameType::kState, .body = encode(state, context_.memory)};
}

void Mesh::transmit(std::vector<FlowId>& served) {
  for (auto& [id, segment] : segments_) segment.transmit(served);
}

}  // namespace shortpipe::tunnel
