#include "tunnel/mesh/mesh.hpp"

namespace shortpipe::tunnel {

Mesh::Mesh(Context& context, Directory directory)
    : context_(context), router_(context, topology_, std::move(directory)) {
  match_segments_to_settings();
}

void Mesh::reconfigure(Directory directory) {
  const bool has_new_keys = !keyring().checks_alike(directory.keyring());
  router_.reconfigure(std::move(directory));
  match_segments_to_settings();
  if (has_new_keys) flooding_.check_again();
}

void Mesh::match_segments_to_settings() {
  std::unordered_map<std::string_view, size_t> segments_of;
  for (const Settings::Segment& settings : context_.settings.segments) {
    for (const std::string& node : settings.between) ++segments_of[node];
  }
  std::map<SegmentId, Segment> before = std::exchange(segments_, {});
  file_order_.clear();
  for (const Settings::Segment& settings : context_.settings.segments) {
    const auto& [a, b] = settings.between;
    if (a != context_.settings.self && b != context_.settings.self) continue;
    const SegmentId id = segment_id(a, b, settings.name);
    const auto [fewer, more] = std::minmax(segments_of[a], segments_of[b]);
    file_order_.push_back(id);
    segments_.insert(before.extract(id));
    segments_.try_emplace(id, context_, settings)
        .first->second.reconfigure(settings, {.is_dead_end = fewer == 1, .is_at_hub = more > kHubSegments});
  }
  flooding_.match(segments_);
  announcer_.announce_all();
}

Scheduler& Mesh::queue_of(const Route& route) {
  const auto first = segments_.find(route[0]);
  return first != segments_.end() ? first->second.queue() : no_queue_;
}

std::optional<NodeId> Mesh::end_of(const Route& route) const {
  const auto first = segments_.find(route[0]);
  if (first == segments_.end()) return std::nullopt;
  NodeId end = first->second.peer_id();
  for (size_t hop = 1; hop < route.size(); ++hop) {
    const SegmentState* out = topology_.find(end, route[hop]);
    if (out == nullptr) return std::nullopt;
    end = out->peer;
  }
  return end;
}

void Mesh::send(Frame frame) {
  const auto next = segments_.find(frame.route[frame.hop]);
  if (next == segments_.end()) return;
  if (frame.type == FrameType::kMeasure) next->second.find_rate();
  if (frame.hop == 0 && frame.has_several_paths()) path_book_.on_sent(frame.route, frame.body.size());
  const bool droppable =
      frame.type == FrameType::kPacket || (frame.type == FrameType::kData && frame.hop > 0);
  next->second.push(std::move(frame));
  if (droppable && context_.memory.free() == 0) relieve_memory();
}

void Mesh::relieve_memory() {
  const std::optional<Frame> dropped = FairQueue::shed_longest(context_);
  if (!dropped || dropped->type != FrameType::kData) return;
  send({.type = FrameType::kLost,
        .hop = static_cast<uint8_t>(dropped->route.size() - dropped->hop),
        .route = dropped->route.reversed(),
        .flow = dropped->flow,
        .position = dropped->position,
        .account = dropped->account});
}

bool Mesh::receive(Segment& from, Frame frame, std::vector<Frame>& arrived) {
  return from.receive(std::move(frame), ready_) && dispatch(from, arrived);
}

bool Mesh::receive_datagram(Segment& from, ByteView datagram, std::vector<Frame>& arrived) {
  return from.receive_datagram(datagram, ready_) && dispatch(from, arrived);
}

bool Mesh::dispatch(Segment& from, std::vector<Frame>& arrived) {
  bool valid = true;
  for (Frame& frame : ready_) {
    if (frame.carries_payload()) from.inflow().add(frame);
    const bool asks_to_measure = frame.type == FrameType::kMeasure && !frame.route.empty();
    if (asks_to_measure) from.find_rate();
    if (frame.route.empty()) {
      const bool is_flooded = frame.type == FrameType::kState || frame.type == FrameType::kFlood;
      valid = is_flooded ? flooding_.receive(from.id(), frame) : frame.has(kOptional);
    } else if (frame.hop + 1U == frame.route.size()) {
      if (frame.has_several_paths()) path_book_.on_received(frame.route.reversed(), frame.body.size());
      if (!asks_to_measure) arrived.push_back(std::move(frame));
    } else {
      forward(from, std::move(frame));
    }
  }
  ready_.clear();
  return valid;
}

void Mesh::forward(Segment& from, Frame frame) {
  ++frame.hop;
  forwarded_at_ = context_.now;
  // It may be forged, so it touches only its own route, which its forger would be on.
  if (frame.type == FrameType::kReset) {
    const Route back = frame.route.reversed();
    from.queue().cancel(frame.account, frame.flow, 0, &back);
    const auto next = segments_.find(frame.route[frame.hop]);
    if (next != segments_.end())
      next->second.queue().cancel(frame.account, frame.flow, frame.position, &frame.route);
  }
  send(std::move(frame));
}

void Mesh::tick(std::vector<Frame>& arrived) {
  for (auto& [id, segment] : segments_) {
    segment.tick(ready_);
    dispatch(segment, arrived);
  }
  shared_queues_.tick(context_.now, segments_);
  announcer_.tick();
  flooding_.tick();
  router_.forget_unused_choices();
  path_book_.forget_unused();
  for (const Route& route : router_.take_routes_to_measure())
    send({.type = FrameType::kMeasure, .flags = kOptional, .route = route});
}

void Mesh::transmit(std::vector<FlowId>& served) {
  flooding_.transmit();
  for (auto& [id, segment] : segments_) segment.transmit(served);
}

void Mesh::describe(ParcelWriter& parcel) const {
  parcel.add(Record::kAnnouncer, announcer_.sequence(), context_.breaks);
  flooding_.store().describe(parcel);
}

void Mesh::resume(const Record& record) {
  if (record.kind == Record::kState) flooding_.store().resume(record);
  if (record.kind != Record::kAnnouncer) return;
  uint64_t sequence = 0;
  record.read(sequence, context_.breaks);
  announcer_.outbid(sequence);
}

std::optional<Time> Mesh::deadline() const {
  std::optional<Time> earliest = flooding_.deadline();
  for (const auto& [id, segment] : segments_) earliest = earlier(earliest, segment.deadline());
  return earliest;
}

}  // namespace shortpipe::tunnel
