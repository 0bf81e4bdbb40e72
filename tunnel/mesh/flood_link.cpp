#include "tunnel/mesh/flood_link.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

// A batch takes updates until it has this size.
constexpr size_t kFullBatch = 64 * 1024;
// The first few batches leave at once. After those, news gathers, and shares its headers. It gathers longer
// at a hub, which pays for them on each segment.
constexpr int kBatchesAtOnce = 4;
constexpr Duration kBatchInterval = 25ms;
constexpr Duration kHubBatchInterval = 100ms;
constexpr Duration kBurst = 100ms;

// The first release takes a node's state in one frame. So a longer one loses the segments that are down, and
// then any but the receiver's own.
std::vector<uint8_t> in_one_frame(StateUpdate state, NodeId receiver) {
  size_t size = state.to_state_body().size();
  const auto leave_out = [&](const auto& is_dispensable) {
    return std::erase_if(state.segments, [&](ByteView record) {
      if (size <= kMaxFrameBody) return false;
      const SegmentState segment = decode<SegmentState>(record).value();
      if (segment.id == kCapabilityRecord || !is_dispensable(segment)) return false;
      size -= sizeof(uint16_t) + record.size();
      return true;
    });
  };
  leave_out([](const SegmentState& segment) { return !segment.up; });
  std::vector<uint8_t> marked;
  if (leave_out([&](const SegmentState& segment) { return segment.peer != receiver; }) > 0 &&
      !state.segments.empty()) {
    SegmentState first = decode<SegmentState>(state.segments.front()).value();
    first.breaks |= kIsCutShort;
    Writer write(marked);
    first.fields(write);
    if (first.id == kCapabilityRecord) state.segments.front() = marked;
  }
  return state.to_state_body();
}

}  // namespace

void FloodLink::follow_breaks(Time summary_at) {
  if (std::exchange(breaks_, segment_.breaks()) == breaks_) return;
  summaries_cross_ = std::exchange(up_since_, segment_.up_since()) != up_since_;
  held_.clear();
  lacking_.clear();
  cutter_.clear();
  joiner_.clear();
  sent_until_ = 0;
  ration_.catch_up();
  has_broken_ = awaits_summary_ = owes_summary_ = segment_.peer_has(kFloodsInBatches);
  summary_at_ = awaits_summary_ ? std::optional(summary_at) : std::nullopt;
}

bool FloodLink::ration(const std::unordered_set<NodeId>& informed) {
  using enum FloodRation::News;
  if (!segment_.is_resting()) return ration_.set(context_.now, kAll);
  return ration_.set(context_.now, informed.contains(segment_.peer_id()) ? kNone : kVital);
}

void FloodLink::compare_summaries() {
  if (awaits_summary_ || !segment_.peer_has(kFloodsInBatches)) return;
  awaits_summary_ = owes_summary_ = true;
  summary_at_ = context_.now;
}

void FloodLink::on_header(const BatchHeader& header) {
  if (header.is_summary || !header.held.empty()) ration_.catch_up();
  if (!header.is_summary) {
    for (const auto& [node, sequence] : header.held) offer(node, sequence);
    return;
  }
  // The neighbour may have lost frames in a break that this end did not see.
  if (header.wants_summary) {
    held_.clear();
    sent_until_ = 0;
  }
  for (const auto& [node, sequence] : header.held) note_held(node, sequence);
  awaits_summary_ = false;
  const bool is_answered = std::exchange(summaries_cross_, false);
  if (owes_summary_) return;
  owes_summary_ = header.wants_summary && !is_answered;
  summary_at_ = owes_summary_ ? std::optional(context_.now) : std::nullopt;
}

void FloodLink::offer(NodeId node, uint64_t held) {
  const StateStore::Serial serial = store_.serial_of(node);
  if (serial == 0) return;
  held_[node] = held;
  sent_until_ = std::min(sent_until_, serial - 1);
}

void FloodLink::note_held(NodeId node, uint64_t sequence) {
  if (held_.size() >= 2 * kMaxNodes && !held_.contains(node)) return;
  uint64_t& held = held_[node];
  held = std::max(held, sequence);
}

bool FloodLink::has_news() const {
  if (awaits_summary_ || sent_until_ >= store_.newest()) return false;
  return !is_rationed() ||
         (ration_.news() == FloodRation::News::kVital && vital_until_ < store_.newest_vital());
}

std::optional<StateUpdate> FloodLink::next_update() {
  if (!has_news()) return std::nullopt;
  const bool only_vital = is_rationed();
  StateStore::Serial& until = only_vital ? vital_until_ : sent_until_;
  for (auto news = store_.news().upper_bound(until); news != store_.news().end(); ++news) {
    const NodeId node = news->second;
    const uint64_t sequence = store_.sequence_of(node);
    uint64_t& held = held_[node];
    if (held < (only_vital ? store_.vital_sequence_of(node) : sequence)) {
      // A node further on may have had its vital news before this serial.
      if (!only_vital) until = news->first;
      return store_.changes_since(node, std::exchange(held, sequence));
    }
  }
  until = store_.newest();
  return std::nullopt;
}

std::optional<Time> FloodLink::batch_at() const {
  if (!cutter_.empty()) return Time();
  std::optional<Time> due = lacking_.empty() ? summary_at_ : Time();
  if (has_news()) due = earlier(due, ration_.allows_at());
  return due ? std::max(*due, next_batch_at_) : due;
}

std::optional<Time> FloodLink::deadline() const {
  const std::optional<Time> due = segment_.up() ? batch_at() : std::nullopt;
  return due ? std::max({*due, bytes_.paid_at(), room_at_}) : due;
}

size_t FloodLink::transmit() {
  size_t encoded = 0;
  while (encoded < kFullBatch && deadline().value_or(Time::max()) <= context_.now) {
    if (segment_.queue().express_is_backed_up()) {
      room_at_ = context_.now + 5ms;
    } else if (!segment_.peer_has(kFloodsInBatches)) {
      encoded += send_whole_state();
    } else if (cutter_.empty()) {
      encoded += start_batch();
    } else {
      // A piece holds up a slow link, and any call on it, for only a moment.
      const uint64_t most =
          std::clamp<uint64_t>((segment_.queue().flooding_rate() * 5ms).count, 1024, 16 * 1024);
      send(cutter_.take(most, context_.memory));
    }
  }
  if (!awaits_summary_ && cutter_.empty() && sent_until_ >= store_.newest())
    ration_.on_caught_up(context_.now);
  return encoded;
}

size_t FloodLink::start_batch() {
  BatchHeader header{.is_summary = summary_at_ && *summary_at_ <= context_.now};
  if (header.is_summary) {
    for (const auto& [serial, node] : store_.news()) header.held.push_back({node, store_.sequence_of(node)});
    header.wants_summary = std::exchange(has_broken_, false) || awaits_summary_;
    owes_summary_ = false;
    // The neighbour may have taken the question for one that its own summary had crossed.
    summary_at_ =
        awaits_summary_ ? std::optional(context_.now + 3s + 4 * segment_.measured().rtt) : std::nullopt;
  } else {
    header.held = std::exchange(lacking_, {});
    header.held.resize(std::min(header.held.size(), kMaxNodes));
  }

  std::vector<uint8_t> batch;
  Writer write(batch);
  header.fields(write);
  bool is_empty = !header.is_summary && header.held.empty();
  for (; batch.size() < kFullBatch; is_empty = false) {
    std::optional<StateUpdate> update = next_update();
    if (!update) break;
    update->fields(write);
  }
  if (is_empty) return 0;
  const Duration interval = segment_.place().is_at_hub ? kHubBatchInterval : kBatchInterval;
  next_batch_at_ = std::max(next_batch_at_, context_.now - kBatchesAtOnce * interval) + interval;
  cutter_.start(batch);
  return batch.size();
}

size_t FloodLink::send_whole_state() {
  lacking_.clear();
  const std::optional<StateUpdate> changes = next_update();
  if (!changes) return 0;
  const std::vector<uint8_t> body = in_one_frame(store_.changes_since(changes->node, 0), segment_.peer_id());
  if (body.size() <= kMaxFrameBody) send({.type = FrameType::kState, .body = Slice(body, context_.memory)});
  return body.size();
}

void FloodLink::send(Frame frame) {
  Scheduler& queue = segment_.queue();
  bytes_.spend(context_.now, queue.wire().size_of(frame.wire_size()), queue.flooding_rate(), kBurst);
  if (is_rationed()) ration_.spend(context_.now, Bytes{frame.wire_size()});
  segment_.push(std::move(frame));
}

}  // namespace shortpipe::tunnel
