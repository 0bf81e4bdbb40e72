#include "tests/sim/traitor.hpp"

#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/seal.hpp"

namespace shortpipe::sim {

using namespace tunnel;

constexpr size_t kMostRemembered = 200;

// It outlives every network, since what a traitor has made may still wait in a node's queue.
static MemoryBudget& own_memory() {
  static MemoryBudget memory(1024_MiB);
  return memory;
}

Traitor::Traitor(Network& network, size_t node, Hosts& hosts, Ways ways, uint64_t seed)
    : network_(network), node_(node), hosts_(hosts), ways_(ways), random_(seed), memory_(own_memory()) {
  for (size_t link = 0; link < network.links(); ++link) {
    if (std::ranges::count(*network.link(link).ends, node) > 0) links_.push_back(link);
  }
  network.mischief().meddles = [this](NodeId sender, const Frame& frame) -> std::vector<Frame> {
    const bool is_state = frame.type == FrameType::kState;
    if (sender != node_id(name_of(node_)) || (frame.hop == 0 && !is_state)) return {frame};
    std::vector<Frame>& kept = is_state ? announcements_ : seen_;
    Frame& copy = kept.size() < kMostRemembered ? kept.emplace_back() : kept[any(kept.size())];
    copy = frame;
    copy.body = Slice(frame.body.view(), memory_);
    return !is_state && std::bernoulli_distribution(share)(random_) ? meddle(frame) : std::vector{frame};
  };
}

std::vector<Frame> Traitor::meddle(const Frame& frame) {
  const Frame& earlier = seen_[any(seen_.size())];
  switch (any(ways_ == Ways::kTampers ? 4 : 6)) {
    case 0:
      return {changed(frame)};
    case 1:
      return {frame, frame};
    case 2:
      return {forged_like(frame), frame};
    case 3:
      return earlier.route == frame.route ? std::vector{earlier, frame} : std::vector{frame};
    case 4:
      return {with_other_header(frame)};
    default:
      return {};
  }
}

Frame Traitor::changed(Frame frame) {
  // Nothing covers a hint of loss, so a change to one is a drop.
  if (frame.body.size() == 0) return frame;
  std::vector<uint8_t> body(frame.body.view().begin(), frame.body.view().end());
  const size_t way = any(4);
  if (way == 0) {
    body.resize(any(body.size()));
  } else if (way == 1) {
    body.push_back(0);
  } else {
    body[any(way == 2 ? std::min(body.size(), SealHeader::kSize) : body.size())] ^= 1 << any(8);
  }
  frame.body = Slice(body, memory_);
  return frame;
}

Frame Traitor::with_other_header(Frame frame) {
  const Frame& other = seen_[any(seen_.size())];
  switch (any(6)) {
    case 0:
      frame.position = any(2) == 0 ? other.position : frame.position + 1 + any(4096);
      break;
    case 1:
      frame.flow = other.flow;
      break;
    case 2:
      frame.type = FrameType{static_cast<uint8_t>(16 + any(16))};
      break;
    case 3:
      frame.flags ^= 1 << any(7);
      break;
    case 4:
      frame.body = other.body;
      break;
    default:
      frame.account.host = HostId{static_cast<uint32_t>(any(100))};
  }
  return frame;
}

// In the clear, and just as the flow's edge would send it.
Frame Traitor::forged_like(Frame frame) {
  using enum FrameType;
  frame.flags = any(2) == 0 ? kFinished : kNoFlags;
  frame.type = std::array{kData, kFin, kReset, kAck, kOpen, kMove, kLost, kPacket, kComplaint}.at(any(9));
  const size_t last = network_.size() - 1;
  const size_t target = frame.flow.origin == node_id(name_of(0)) ? last : 0;
  if (frame.type == kOpen) {
    frame.flow.number += 1 + any(3);
    frame.body = encode(
        Open{network_.node(target).settings().incarnation, 64_KiB, {.port = 60000}, {}, "sim"}, memory_);
  } else if (frame.type == kPacket) {
    frame.body = Slice(hosts_.make(last - target, target), memory_);
  } else {
    frame.body = Slice(std::vector<uint8_t>(frame.type == kData ? 1 + any(2000) : 8, any(2)), memory_);
  }
  return frame;
}

size_t Traitor::any_link() { return links_[any(links_.size())]; }

void Traitor::hand_over(size_t link, const Frame& frame) {
  const auto& ends = *network_.link(link).ends;
  const size_t side = ends[0] == node_ ? 1 : 0;
  if (network_.segment(link, side).up()) network_.node(ends.at(side)).receive(network_.id_of(link), frame);
}

void Traitor::strike() {
  if (ways_ == Ways::kAnything && any(4) == 0) return lie();
  if (seen_.empty()) return;
  Frame frame = seen_[any(seen_.size())];
  if (any(2) == 0) frame = forged_like(frame);
  // Misdirected, sent back, or passed off as its own.
  const size_t link = any_link();
  if (const size_t way = any(3); way == 0) {
    frame.route = {};
    frame.route.push_back(network_.id_of(link));
  } else if (way == 1) {
    frame.route = frame.route.reversed();
  }
  const auto* const place = std::ranges::find(frame.route, network_.id_of(link));
  frame.hop = static_cast<uint8_t>(place - frame.route.begin());
  if (place != frame.route.end()) hand_over(link, frame);
}

NodeState Traitor::state_of(size_t node) {
  const Settings& settings = network_.node(node).settings();
  NodeState state{node_id(settings.self), settings.incarnation, settings.started,
                  settings.started + 1'000'000};
  state.segments.push_back(capability_record(state.node, kSigns | kSeals));
  for (size_t link = 0; link < network_.links(); ++link) {
    const auto [a, b] = *network_.link(link).ends;
    if (a == node || b == node)
      state.segments.push_back({network_.id_of(link), node_id(name_of(a + b - node)), true});
  }
  std::ranges::sort(state.segments, {}, &SegmentState::id);
  return state;
}

void Traitor::announce(const NodeState& state, std::optional<size_t> signed_by) {
  NodeState lie = state;
  if (signed_by) sign(lie, *signed_by);
  for (const size_t link : links_) hand_over(link, {.type = FrameType::kState, .body = encode(lie, memory_)});
}

void Traitor::lie() {
  if (!announcements_.empty() && any(3) == 0) {
    const Frame& old = announcements_[any(announcements_.size())];
    return hand_over(any_link(), any(2) == 0 ? old : changed(old));
  }
  NodeState state = state_of(any(3) == 0 ? node_ : any(network_.size()));
  state.sequence += any(2) == 0 ? any(1000) : random_() >> any(40);
  if (any(2) == 0) state.incarnation = random_();
  if (any(2) == 0) state.segments[0].breaks = any(2) * kSigns;
  for (SegmentState& segment : std::span(state.segments).subspan(1)) {
    segment.up = any(4) != 0;
    segment.peer_key = KeyHint{static_cast<uint16_t>(any(3))};
    if (any(4) == 0) segment.peer = node_id(name_of(any(network_.size())));
  }
  announce(state, any(3) != 0 ? std::optional(node_) : std::nullopt);
}

}  // namespace shortpipe::sim
