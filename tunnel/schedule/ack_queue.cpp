#include "tunnel/schedule/ack_queue.hpp"

#include "tunnel/limits.hpp"
#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

// Puts the ranges of the earlier report into the later one, if they fit.
static bool join_reports(const Frame& earlier, Frame& later, MemoryBudget& memory) {
  const std::optional<Arrived> first = decode<Arrived>(earlier.body);
  std::optional<Arrived> joined = decode<Arrived>(later.body);
  if (!first || !joined || first->ranges.size() + joined->ranges.size() > kRangesPerReport) return false;
  joined->ranges.insert(joined->ranges.begin(), first->ranges.begin(), first->ranges.end());
  later.body = encode(std::move(*joined), memory);
  return true;
}

// Nothing in a sealed frame can be changed, so only one that says all that the other does can stand for both.
static bool replace_sealed(Frame& waiting, Frame& ack) {
  if (ack.type != FrameType::kAck || ack.flags != waiting.flags || ack.position < waiting.position)
    return false;
  waiting = std::move(ack);
  return true;
}

bool AckQueue::push(Frame& ack, MemoryBudget& memory) {
  const auto [entry, added] = index_of(ack).try_emplace(ack.flow);
  if (added) {
    entry->second = &line_.emplace_back(std::move(ack));
    return true;
  }
  Frame& waiting = *entry->second;
  if (waiting.route != ack.route || waiting.edge != ack.edge) return false;
  if (waiting.is_sealed() || ack.is_sealed()) return replace_sealed(waiting, ack);
  if (ack.type == FrameType::kArrived &&
      (ack.position < waiting.position || !join_reports(waiting, ack, memory)))
    return false;
  // A later ACK says all that an earlier one did.
  const uint8_t flags = waiting.flags | ack.flags;
  if (ack.position >= waiting.position) waiting = std::move(ack);
  waiting.flags = flags;
  return true;
}

Frame AckQueue::pop() {
  Frame ack = std::move(line_.front());
  line_.pop_front();
  index_of(ack).erase(ack.flow);
  return ack;
}

}  // namespace shortpipe::tunnel
