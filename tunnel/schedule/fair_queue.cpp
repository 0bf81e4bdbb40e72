#include "tunnel/schedule/fair_queue.hpp"

#include "tunnel/ip/ecn.hpp"
#include "tunnel/limits.hpp"
#include "tunnel/wire/seal.hpp"

namespace shortpipe::tunnel {

// Short of memory, so many hosts may still queue a little, so that calls and pings get through.
constexpr size_t kHostsWhenShort = 256;

constexpr size_t kMostPassed = 256;

// A host's openings and refusals wait in one queue of their own, which nothing cancels.
constexpr FlowId kOpenings;

void FairQueue::push(Frame frame) {
  const FlowId key = frame.carries_payload() ? frame.flow : kOpenings;
  const bool is_data = frame.type == FrameType::kData;
  if (!is_data && !has_room_for(frame, key)) return count_drop();
  Host& host = hosts_.join(frame.account.host, parameters_.quantum);
  Flow& flow = host.flows.join(key, parameters_.quantum);
  for (size_t* bytes : {&flow.bytes, &host.bytes, &bytes_}) *bytes += frame.wire_size();
  if (!is_data)
    (frame.carries_payload() ? host.packet_bytes : host.opening_bytes) +=
        frame.wire_size() + Slice::kBookkeeping;
  // Data that was repaired on the segment before holds up the reader, so it passes what overtook it.
  // Another path of a bond is ahead in the stream by design, and would never get its turn.
  auto place = flow.frames.end();
  for (size_t passed = 0; is_data && passed < kMostPassed && place != flow.frames.begin();
       ++passed, --place) {
    const Frame& ahead = std::prev(place)->frame;
    if (ahead.position <= frame.position || ahead.route != frame.route) break;
  }
  flow.frames.insert(place, {std::move(frame), context_.now});
  flow.owner = this;
  flow.host = &host;
  rank(flow);
}

// Headers do not count: a sender that keeps to its reserve must never be shed, or it would only send again.
void FairQueue::rank(Flow& flow) {
  size_t sheddable = 0;
  if (!flow.empty()) {
    const Frame& last = flow.frames.back().frame;
    const size_t headers = flow.frames.size() * (last.wire_size() - last.body.size() +
                                                 (last.is_sealed() ? Frame::kSealOverhead : 0));
    if (last.type == FrameType::kPacket ? flow.frames.size() > 1
                                        : last.type == FrameType::kData && last.hop > 0)
      sheddable = flow.bytes - std::min(flow.bytes, headers);
  }
  context_.long_queues.resize(flow, sheddable);
}

bool FairQueue::has_room_for(const Frame& frame, const FlowId& key) {
  Host* host = hosts_.find(frame.account.host);
  if (host == nullptr) return true;
  if (frame.type != FrameType::kPacket) return host->opening_bytes <= kMaxPacketBacklog;
  Flow* flow = host->flows.find(key);
  // Behind a stream of newcomers, this conversation may never get the turn that would drop these.
  while (flow != nullptr && !flow->empty() && is_stale(flow->frames.front())) {
    remove(*host, *flow, flow->frames.begin());
    count_drop();
  }
  const size_t queued = flow != nullptr ? flow->bytes : 0;
  // The last of the room is for conversations that have nothing waiting.
  if (host->packet_bytes > (queued > 0 ? kMaxPacketBacklog / 8 * 7 : kMaxPacketBacklog)) return false;
  if (context_.memory.free() > 0) return true;
  return queued <= kFlowReserve && (host->bytes <= kFlowReserve || bytes_ <= kHostsWhenShort * kFlowReserve);
}

// A sender that heeds neither marks nor drops, or changes its port with each packet, is beyond CoDel.
bool FairQueue::is_stale(const Waiting& packet) const {
  return context_.now - packet.since > std::max(kStalePacket, 4 * parameters_.codel.interval);
}

std::optional<FairQueue::Waiting> FairQueue::pop() {
  while (bytes_ > 0) {
    auto& host = hosts_.next(parameters_.quantum);
    auto& flow = host.queue.flows.next(parameters_.quantum);
    Waiting next = remove(host.queue, flow.queue, flow.queue.frames.begin());
    if (next.frame.type == FrameType::kPacket && !survives_wait(flow.queue, next)) {
      count_drop();
      continue;
    }
    for (int64_t* deficit : {&host.deficit, &flow.deficit})
      *deficit -= static_cast<int64_t>(parameters_.wire.size_of(next.frame.wire_size()).count);
    // With nobody to take turns with, the empty queues would never get the turn that ends them.
    if (host.queue.empty()) host.queue.flows.clear();
    if (bytes_ == 0) hosts_.clear();
    return next;
  }
  return std::nullopt;
}

FairQueue::Waiting FairQueue::remove(Host& host, Flow& flow, std::list<Waiting>::iterator place) {
  Waiting removed = std::move(*place);
  flow.frames.erase(place);
  for (size_t* bytes : {&flow.bytes, &host.bytes, &bytes_}) *bytes -= removed.frame.wire_size();
  if (removed.frame.type != FrameType::kData)
    (removed.frame.carries_payload() ? host.packet_bytes : host.opening_bytes) -=
        removed.frame.wire_size() + Slice::kBookkeeping;
  rank(flow);
  return removed;
}

bool FairQueue::survives_wait(Flow& flow, Waiting& packet) {
  if (is_stale(packet)) return false;
  const Duration waited = flow.empty() ? 0s : context_.now - packet.since;
  if (!flow.codel.should_drop(context_.now, waited, parameters_.codel)) return true;
  std::optional<Slice> marked = packet.frame.is_sealed()
                                    ? mark_sealed(packet.frame.body, context_.memory)
                                    : mark_congestion(packet.frame.body, context_.memory);
  if (!marked) return false;
  packet.frame.body = std::move(*marked);
  ++marked_packets_;
  return true;
}

void FairQueue::count_drop() {
  ++dropped_packets_;
  ++context_.counters.packets_dropped;
}

size_t FairQueue::backlog(HostId host, const FlowId& flow) const {
  const Host* owner = hosts_.find(host);
  const Flow* queue = owner != nullptr ? owner->flows.find(flow) : nullptr;
  return queue != nullptr ? queue->bytes : 0;
}

void FairQueue::cancel(HostId host, const FlowId& flow, uint64_t offset, const Route* only_on) {
  Host* owner = hosts_.find(host);
  Flow* queue = owner != nullptr ? owner->flows.find(flow) : nullptr;
  if (queue == nullptr) return;
  for (auto next = queue->frames.begin(); next != queue->frames.end();) {
    const auto place = next++;
    if (place->frame.position >= offset && (only_on == nullptr || place->frame.route == *only_on))
      remove(*owner, *queue, place);
  }
}

std::optional<Frame> FairQueue::shed_longest(Context& context) {
  auto* const longest = static_cast<Flow*>(context.long_queues.longest());
  if (longest == nullptr) return std::nullopt;
  std::optional<Frame> earliest;
  for (const size_t keep = longest->bytes / 2; longest->bytes > keep;) {
    Frame frame = longest->owner->remove(*longest->host, *longest, std::prev(longest->frames.end())).frame;
    context.counters.shed_bytes += frame.body.size();
    if (!earliest || frame.position < earliest->position) earliest = std::move(frame);
  }
  return earliest;
}

std::vector<Frame> FairQueue::take_all() {
  std::vector<Frame> frames;
  hosts_.for_each([&](Host& host) {
    host.flows.for_each([&](Flow& flow) {
      for (Waiting& waiting : flow.frames) frames.push_back(std::move(waiting.frame));
      context_.long_queues.resize(flow, 0);
    });
  });
  hosts_.clear();
  bytes_ = 0;
  return frames;
}

}  // namespace shortpipe::tunnel
