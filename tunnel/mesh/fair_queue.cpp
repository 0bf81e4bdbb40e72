#include "tunnel/mesh/fair_queue.hpp"

#include "tunnel/limits.hpp"

namespace shortpipe::tunnel {

// Small enough to be fair on a slow link. A flow with larger frames sits out a few turns.
constexpr int64_t kQuantum = 16 * 1024;

// Short of memory, so many conversations may still queue a little, so that calls and pings get through.
constexpr size_t kQueuesWhenShort = 256;

void FairQueue::push(Frame frame) {
  if (frame.type == FrameType::kPacket) {
    const bool is_short = context_.memory.free() == 0;
    if (backlog(frame.flow) > (is_short ? kFlowReserve : kMaxPacketBacklog) ||
        (is_short && queues_.size() > kQueuesWhenShort)) {
      ++context_.counters.packets_dropped;
      return;
    }
  }
  auto [entry, added] = queues_.try_emplace(frame.flow);
  if (added) entry->second = new_.insert(new_.end(), Queue{.flow = frame.flow, .deficit = kQuantum});
  Queue& queue = *entry->second;
  queue.bytes += frame.wire_size();
  queue.frames.push_back({std::move(frame), context_.now});
}

std::optional<Frame> FairQueue::pop(const Codel::Parameters& codel) {
  while (!empty()) {
    const bool is_new = !new_.empty();
    std::list<Queue>& turns = is_new ? new_ : old_;
    Queue& queue = turns.front();
    if (queue.frames.empty() && !is_new) {
      queues_.erase(queue.flow);
      turns.pop_front();
      continue;
    }
    // An emptied new queue takes a turn among the old, or a flow could be new for ever.
    if (queue.frames.empty() || queue.deficit <= 0) {
      if (queue.deficit <= 0) queue.deficit += kQuantum;
      old_.splice(old_.end(), turns, turns.begin());
      continue;
    }

    Waiting next = std::move(queue.frames.front());
    queue.frames.pop_front();
    queue.bytes -= next.frame.wire_size();
    const Duration waited = queue.frames.empty() ? 0s : context_.now - next.since;
    if (next.frame.type == FrameType::kPacket && queue.codel.should_drop(context_.now, waited, codel)) {
      ++context_.counters.packets_dropped;
      continue;
    }
    queue.deficit -= static_cast<int64_t>(next.frame.wire_size());
    return std::move(next.frame);
  }
  return std::nullopt;
}

size_t FairQueue::backlog(const FlowId& flow) const {
  const auto entry = queues_.find(flow);
  return entry == queues_.end() ? 0 : entry->second->bytes;
}

void FairQueue::cancel(const FlowId& flow, uint64_t offset) {
  const auto entry = queues_.find(flow);
  if (entry == queues_.end()) return;
  Queue& queue = *entry->second;
  queue.frames.remove_if([&](const Waiting& waiting) {
    if (waiting.frame.position < offset) return false;
    queue.bytes -= waiting.frame.wire_size();
    return true;
  });
}

std::optional<Frame> FairQueue::shed() {
  if (context_.now < next_search_at_) return std::nullopt;
  Queue* longest = nullptr;
  for (const auto& [flow, queue] : queues_) {
    if (queue->bytes <= (longest != nullptr ? longest->bytes : 2 * kFlowReserve)) continue;
    const Frame& frame = queue->frames.front().frame;
    if (frame.hop > 0 || frame.type == FrameType::kPacket) longest = &*queue;
  }
  if (longest == nullptr) {
    next_search_at_ = context_.now + 10ms;
    return std::nullopt;
  }

  std::optional<Frame> earliest;
  for (const size_t keep = longest->bytes / 2; longest->bytes > keep; longest->frames.pop_back()) {
    const Frame& frame = longest->frames.back().frame;
    longest->bytes -= frame.wire_size();
    context_.counters.shed_bytes += frame.body.size();
    if (!earliest || frame.position < earliest->position) earliest = frame;
  }
  return earliest;
}

void FairQueue::clear() {
  queues_.clear();
  new_.clear();
  old_.clear();
}

}  // namespace shortpipe::tunnel
