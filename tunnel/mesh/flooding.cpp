#include "tunnel/mesh/flooding.hpp"

#include "tunnel/mesh/vouching.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

// Of announcements. A few milliseconds' work.
constexpr size_t kEncodedPerTurn = 256 * 1024;
// A hub that has just started lets one neighbour fill its store, or they all would.
constexpr Duration kFirstSummaryLead = 300ms;

void Flooding::match(std::map<SegmentId, Segment>& segments) {
  std::erase_if(links_, [&](const auto& link) { return !segments.contains(link.first); });
  metered_.clear();
  for (auto& [id, segment] : segments) {
    FloodLink& link = links_.try_emplace(id, context_, store_, segment).first->second;
    if (segment.is_metered()) metered_.push_back(&link);
    // The file before may have had it as metered.
    link.ration({});
  }
}

void Flooding::publish(NodeState state, bool is_whole) {
  store_.take_own(std::move(state), is_whole, context_.memory);
  // It may have to replace the state of a former process, which this store has never held.
  if (is_whole) store_.mark_vital(self_);
  deadline_ = context_.now;
}

void Flooding::follow_breaks() {
  if (std::exchange(breaks_, context_.breaks) == breaks_) return;
  const bool waits = links_.size() > kHubSegments && first_summary_at_;
  const Time summary_at = waits ? *first_summary_at_ + kFirstSummaryLead : context_.now;
  for (auto& [id, link] : links_) link.follow_breaks(summary_at);
  if (!first_summary_at_) first_summary_at_ = context_.now;
  deadline_ = context_.now;
}

// The first segment to fail on the other way is announced by its near end, so this node does hear of that.
void Flooding::ration_metered_links() {
  if (metered_.empty()) return;
  if (std::exchange(informed_version_, topology_.version()) != topology_.version())
    informed_ = topology_.connected_to(self_, Drawback::kNone);
  for (FloodLink* link : metered_) {
    if (link->ration(informed_)) deadline_ = context_.now;
  }
}

bool Flooding::receive(SegmentId from, const Frame& frame) {
  follow_breaks();
  deadline_ = context_.now;
  FloodLink& link = links_.at(from);
  if (frame.type == FrameType::kState) {
    const std::optional<StateUpdate> update = StateUpdate::from_state_body(frame.body.view());
    return update && take(link, *update);
  }
  std::vector<uint8_t> batch;
  return link.join(frame, batch) && (batch.empty() || take_batch(link, batch));
}

bool Flooding::take_batch(FloodLink& from, ByteView batch) {
  Reader read(batch);
  BatchHeader header;
  header.fields(read);
  if (!read.ok()) return false;
  from.on_header(header);
  while (!read.rest().empty()) {
    StateUpdate update;
    update.fields(read);
    if (!read.ok() || !take(from, update)) return false;
  }
  return true;
}

bool Flooding::take(FloodLink& from, const StateUpdate& update) {
  from.note_held(update.node, update.sequence);
  if (update.node == self_) {
    on_own_name(update);
    return true;
  }
  const StateStore::Outcome outcome = store_.take(update);
  if (outcome == StateStore::Outcome::kLacksBase) from.ask_for(update.node);
  if (outcome == StateStore::Outcome::kForged) on_forgery(from, update.node);
  if (outcome == StateStore::Outcome::kDisproves) {
    // The sequences that the neighbours are known to have may be a forger's.
    for (auto& [id, link] : links_) {
      link.offer(update.node);
      link.ask_for(update.node);
    }
  }
  return outcome != StateStore::Outcome::kInvalid;
}

void Flooding::on_forgery(FloodLink& from, NodeId node) {
  ++context_.counters.announcements_forged;
  // The neighbour may only have been fooled.
  from.offer(node);
  refused_[node].insert(from.segment().id());
  if (forgery_notices_.allows(context_.now))
    context_.notices.emplace_back(ForgedAnnouncement{node, from.segment().peer_id()});
}

void Flooding::check_again() {
  store_.check_again();
  for (const auto& [node, segments] : std::exchange(refused_, {})) ask_again(node, segments);
}

void Flooding::ask_again(NodeId node, const std::set<SegmentId>& segments) {
  for (const SegmentId segment : segments) {
    if (const auto link = links_.find(segment); link != links_.end()) link->second.ask_for(node);
  }
  deadline_ = context_.now;
}

// One at each tick, as that is a search of the network.
void Flooding::ask_again_for_refused() {
  const auto next = last_refused_ ? refused_.upper_bound(*last_refused_) : refused_.begin();
  if (next == refused_.end()) {
    if (std::exchange(refused_version_, topology_.version()) != topology_.version()) last_refused_.reset();
    return;
  }
  last_refused_ = next->first;
  if (is_vouched_for(next->first, self_, topology_, keyring_)) return;
  ask_again(next->first, next->second);
  refused_.erase(next);
}

void Flooding::transmit() {
  follow_breaks();
  ration_metered_links();
  if (!deadline_ || *deadline_ > context_.now) return;
  deadline_.reset();
  size_t encoded = 0;
  auto link = links_.lower_bound(next_link_);
  for (size_t left = links_.size(); left > 0; --left, ++link) {
    if (link == links_.end()) link = links_.begin();
    if (encoded >= kEncodedPerTurn) {
      next_link_ = link->first;
      deadline_ = context_.now;
      return;
    }
    encoded += link->second.transmit();
    deadline_ = earlier(deadline_, link->second.deadline());
  }
}

void Flooding::tick() {
  ask_again_for_refused();
  const bool may_have_returned = has_forgotten_ && surveyed_version_ != topology_.version();
  if (context_.now - surveyed_at_ < (may_have_returned ? 1s : 1min)) return;
  surveyed_at_ = context_.now;
  const std::unordered_set<NodeId> connected = topology_.connected_to(self_);
  // Nodes do not all forget at the same moment, so the neighbours may see no news in one that is back.
  if (has_forgotten_ && leads_to_unknown_node(connected)) {
    for (auto& [id, link] : links_) link.compare_summaries();
    deadline_ = context_.now;
  }
  forget_lost_nodes(connected);
  surveyed_version_ = topology_.version();
}

bool Flooding::leads_to_unknown_node(const std::unordered_set<NodeId>& connected) const {
  return std::ranges::any_of(connected, [&](NodeId node) {
    return std::ranges::any_of(topology_.find(node)->segments, [&](const SegmentState& out) {
      return out.up && topology_.find(out.peer) == nullptr;
    });
  });
}

void Flooding::forget_lost_nodes(const std::unordered_set<NodeId>& connected) {
  for (const auto& [node, state] : topology_.states()) {
    if (!connected.contains(node)) lost_since_.try_emplace(node, context_.now);
  }
  const bool can_ask_again =
      std::ranges::none_of(links_, [](const auto& link) { return link.second.leads_to_first_release(); });
  std::erase_if(lost_since_, [&](const auto& lost) {
    const auto& [node, since] = lost;
    if (connected.contains(node)) return true;
    if (!can_ask_again || context_.now - since < kLostNodeMemory) return false;
    store_.forget(node);
    for (auto& [id, link] : links_) link.forget(node);
    has_forgotten_ = true;
    return true;
  });
}

}  // namespace shortpipe::tunnel
