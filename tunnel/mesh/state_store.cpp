#include "tunnel/mesh/state_store.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "tunnel/limits.hpp"
#include "tunnel/mesh/vouching.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

StateStore::Outcome StateStore::take(const StateUpdate& update) {
  const NodeState* known = topology_.find(update.node);
  const bool is_in_file = !keyring_.keys_of(update.node).empty();
  // Made-up nodes must leave room for real ones.
  if (known == nullptr && !is_in_file && stored_.size() >= kMaxNodes) return Outcome::kOld;
  const bool is_whole = update.base == 0;
  const bool was_partial = known != nullptr && stored_.at(update.node).is_partial;
  const uint64_t signed_at = known != nullptr ? stored_.at(update.node).signed_at : 0;
  const bool is_newer = known == nullptr || update.sequence > known->sequence;
  const bool may_complete = was_partial && update.sequence == known->sequence;
  const bool may_disprove = known != nullptr && !known->signer && is_in_file && update.sequence > signed_at &&
                            claims_signature(update);
  if (!is_newer && !may_complete && !may_disprove) return Outcome::kOld;
  if (!is_whole && (known == nullptr || was_partial || may_disprove ||
                    known->incarnation != update.incarnation || known->sequence < update.base))
    return Outcome::kLacksBase;
  std::optional<NodeState> state = update.parse();
  if (!state || !fits(update, *state)) return Outcome::kInvalid;

  const StateProof proof = check(update);
  const bool is_partial = proof.signer ? !proof.covers_later_fields : state->has(kIsCutShort);
  const bool disproves = !is_newer && may_disprove && proof.signer;
  if (!is_newer && !disproves && (!may_complete || is_partial)) return Outcome::kOld;
  if (!proof.signer && signed_at > 0 && is_in_file && !may_go_unsigned(*state, self_, topology_, keyring_))
    return Outcome::kForged;

  const bool is_trimmed = proof.signer && is_partial;
  const StateUpdate proven = is_trimmed ? without_later_fields(update) : update;
  if (is_trimmed) state = proven.parse();
  state.value().signer = proof.signer;
  keep(proven, std::move(*state), is_partial);
  return disproves ? Outcome::kDisproves : Outcome::kNews;
}

void StateStore::take_own(NodeState state, bool is_whole, MemoryBudget& memory) {
  Slice body;
  const auto as_update = [&] {
    body = encode(state, memory);
    StateUpdate update = StateUpdate::from_state_body(body.view()).value();
    update.base = is_whole ? 0 : sequence_of(self_);
    return update;
  };
  state.segments.at(0).congestion = sign_state(whole_after(as_update()), keyring_.signer());
  const StateUpdate update = as_update();
  // As the other nodes will have it, rounded.
  state = update.parse().value();
  state.signer = keyring_.signer().public_key();
  keep(update, std::move(state), false);
}

StateProof StateStore::check(const StateUpdate& update) const {
  const std::span<const PublicKey> keys = keyring_.keys_of(update.node);
  if (keys.empty() || !claims_signature(update)) return {};
  return keyring_.takes_on_trust(update.node) ? StateProof{keys.front(), true}
                                              : check_state(whole_after(update), keys);
}

void StateStore::check_again() {
  for (auto& [node, stored] : stored_) {
    if (node == self_) continue;
    const std::optional<PublicKey> signer = check(changes_since(node, 0)).signer;
    if (signer) stored.signed_at = sequence_of(node);
    topology_.set_signer(node, signer);
  }
}

// The records of `update` must be well formed, and in order.
StateUpdate StateStore::whole_after(const StateUpdate& update) const {
  if (update.base == 0) return update;
  const auto id_of = [](ByteView record) { return boost::endian::load_big_u32(record.data()); };
  StateUpdate whole = update;
  whole.segments.clear();
  std::ranges::set_union(update.segments, changes_since(update.node, 0).segments,
                         std::back_inserter(whole.segments), {}, id_of, id_of);
  return whole;
}

void StateStore::keep(const StateUpdate& update, NodeState state, bool is_partial) {
  const bool is_whole = update.base == 0;
  const bool has_vital_news = is_vital(state, is_whole);
  Stored& stored = stored_[update.node];
  stored.is_partial = is_partial;
  if (state.signer) stored.signed_at = update.sequence;
  if (is_whole) {
    stored.segments.clear();
    stored.segments.reserve(update.segments.size());
    stored.size = 0;
    stored.whole_at = update.sequence;
  }
  for (size_t index = 0; index < update.segments.size(); ++index) {
    const SegmentId id = state.segments[index].id;
    auto place = std::ranges::lower_bound(stored.segments, id, {}, &Entry::id);
    if (place == stored.segments.end() || place->id != id) place = stored.segments.insert(place, {id});
    place->changed_at = update.sequence;
    stored.size += update.segments[index].size() - place->bytes.size();
    place->bytes.assign(update.segments[index].begin(), update.segments[index].end());
  }
  stored.tail.assign(update.tail.begin(), update.tail.end());
  is_whole ? topology_.replace(std::move(state)) : topology_.amend(std::move(state));
  news_.erase(std::exchange(stored.serial, ++newest_));
  news_.emplace_hint(news_.end(), newest_, update.node);
  if (has_vital_news) mark_vital(update.node);
}

bool StateStore::is_vital(const NodeState& state, bool is_whole) const {
  const NodeState* known = topology_.find(state.node);
  if (known == nullptr || known->incarnation != state.incarnation || known->leaving != state.leaving ||
      known->signer != state.signer || known->file_digest != state.file_digest ||
      (is_whole && known->segments.size() != state.segments.size()))
    return true;
  return std::ranges::any_of(state.segments, [&](const SegmentState& now) {
    const SegmentState* before = topology_.find(state.node, now.id);
    return before == nullptr || before->up != now.up || before->breaks != now.breaks ||
           before->peer_key != now.peer_key;
  });
}

void StateStore::mark_vital(NodeId node) {
  Stored& stored = stored_.at(node);
  stored.vital_at = sequence_of(node);
  newest_vital_ = std::max(newest_vital_, stored.serial);
}

// A state that could not be passed on whole must not be taken in pieces.
bool StateStore::fits(const StateUpdate& update, const NodeState& parsed) const {
  static const Stored kNothing;
  const Stored& stored = update.base == 0 ? kNothing : stored_.at(update.node);
  size_t count = stored.segments.size();
  size_t size = stored.size;
  for (size_t index = 0; index < update.segments.size(); ++index) {
    const SegmentId id = parsed.segments[index].id;
    const auto place = std::ranges::lower_bound(stored.segments, id, {}, &Entry::id);
    const bool is_new = place == stored.segments.end() || place->id != id;
    count += is_new ? 1 : 0;
    size += update.segments[index].size() - (is_new ? 0 : place->bytes.size());
  }
  return count <= kMaxSegmentsOfNode && size <= kMaxStateSize;
}

void StateStore::forget(NodeId node) {
  news_.erase(serial_of(node));
  stored_.erase(node);
  topology_.forget(node);
}

void StateStore::describe(ParcelWriter& parcel) const {
  for (const auto& [serial, node] : news_) {
    const uint64_t signed_at = stored_.at(node).signed_at;
    if (node != self_)
      parcel.add_with(
          Record::kState, [&](Writer& out) { out(signed_at); }, changes_since(node, 0).to_state_body());
  }
}

// It is checked again, since the file may have other keys now.
void StateStore::resume(const Record& record) {
  const std::optional<StateUpdate> update = StateUpdate::from_state_body(record.bulk);
  if (!update || update->node == self_ || take(*update) != Outcome::kNews) return;
  uint64_t signed_at = 0;
  record.read(signed_at);
  Stored& stored = stored_.at(update->node);
  stored.signed_at = std::max(stored.signed_at, signed_at);
}

uint64_t StateStore::sequence_of(NodeId node) const {
  const NodeState* state = topology_.find(node);
  return state != nullptr ? state->sequence : 0;
}

StateStore::Serial StateStore::serial_of(NodeId node) const {
  const auto found = stored_.find(node);
  return found != stored_.end() ? found->second.serial : 0;
}

StateUpdate StateStore::changes_since(NodeId node, uint64_t sequence) const {
  const NodeState& state = *topology_.find(node);
  const Stored& stored = stored_.at(node);
  const uint64_t base = sequence >= stored.whole_at ? sequence : 0;
  StateUpdate update{base, node, state.incarnation, state.started, state.sequence, {}, stored.tail};
  for (const Entry& record : stored.segments) {
    if (base == 0 || record.changed_at > base) update.segments.emplace_back(record.bytes);
  }
  return update;
}

}  // namespace shortpipe::tunnel
