#include "tunnel/seal/sessions.hpp"

#include <algorithm>

namespace shortpipe::tunnel {

uint64_t Sessions::next_generation(NodeId edge) const {
  uint64_t highest = 0;
  if (const auto found = by_edge_.find(edge); found != by_edge_.end()) {
    for (const Session& session : found->second) highest = std::max(highest, session.terms().generation);
  }
  return highest + 1;
}

void Sessions::describe(ParcelWriter& parcel) const {
  for (const auto& [id, session] : by_id_) session->describe(parcel);
}

Session& Sessions::add(Session session) {
  const Session::Terms terms = session.terms();
  std::list<Session>& own = by_edge_[terms.edge];
  if (own.size() == kMaxSessionsWithEdge) {
    const auto stalest = std::ranges::min_element(own, {}, &Session::chosen_at);
    by_id_.erase(stalest->terms().id);
    own.erase(stalest);
  }
  return *(by_id_[terms.id] = &own.emplace_back(std::move(session)));
}

Session* Sessions::find(SessionId id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

Session* Sessions::choose(NodeId edge, std::optional<uint64_t> incarnation) const {
  const auto found = by_edge_.find(edge);
  if (found == by_edge_.end()) return nullptr;
  const Session* best = nullptr;
  for (const Session& session : found->second) {
    const Session::Terms& terms = session.terms();
    if (!session.is_confirmed() || incarnation.value_or(terms.incarnation) != terms.incarnation) continue;
    if (best == nullptr || terms.rank() > best->terms().rank()) best = &session;
  }
  return best != nullptr && !best->is_used_up() ? find(best->terms().id) : nullptr;
}

void Sessions::expire(NodeId edge, const Keyring& keyring, Time now) {
  const auto found = by_edge_.find(edge);
  if (found == by_edge_.end()) return;
  found->second.remove_if([&](const Session& session) {
    const bool is_over =
        now - session.chosen_at > kOldSessionLife || !keyring.has_key(edge, session.terms().key);
    if (is_over) by_id_.erase(session.terms().id);
    return is_over;
  });
  if (found->second.empty()) by_edge_.erase(found);
}

}  // namespace shortpipe::tunnel
