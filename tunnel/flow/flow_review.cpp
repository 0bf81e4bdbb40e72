#include "tunnel/flow/flow_table.hpp"

// The passes over all flows, a few at each turn.
namespace shortpipe::tunnel {

void FlowTable::abort_all() {
  is_aborting_ = true;
  start_review();
}

void FlowTable::abort_misplaced() {
  checks_addresses_ = true;
  start_review();
}

void FlowTable::tick() {
  follow_topology();
  routes_.update();
  unconfirmed_ends_.tick();
  waiting_unseen_ = waiting_.size();
  if (context_.now - reviewed_at_ < 1s) return;
  reviewed_at_ = context_.now;
  start_review();

  if (context_.now - expired_at_ < 1min) return;
  expired_at_ = context_.now;
  seen_.expire(context_.now, [this](const FlowId& flow) {
    const NodeState* origin = mesh_.topology().find(flow.origin);
    return origin != nullptr && origin->incarnation == flow.incarnation;
  });
}

void FlowTable::follow_topology() {
  if (std::exchange(topology_version_, mesh_.topology().version()) != mesh_.topology().version() &&
      routes_.update())
    start_review();
}

// The pass goes on from where it is, for a whole round. So no flow waits longer for it however often it
// restarts.
void FlowTable::start_review() {
  review_until_ = review_at_;
  rounds_left_ = flows_.empty() ? 0 : 2;
}

// From the newest flow to the oldest, so a round ends however many flows start meanwhile.
void FlowTable::review_some() {
  if (rounds_left_ == 0) return;
  auto place = by_age_.lower_bound(review_at_);
  for (size_t count = 0; count < kFlowsPerTurn && rounds_left_ > 0; ++count) {
    if (place == by_age_.begin() || (rounds_left_ == 1 && std::prev(place)->first < review_until_)) {
      --rounds_left_;
      place = by_age_.end();
      review_at_ = UINT64_MAX;
    } else {
      review_at_ = (--place)->first;
      review(*place->second);
    }
  }
  if (rounds_left_ == 0) checks_addresses_ = false;
}

void FlowTable::review(Entry& entry) {
  Flow& flow = entry.flow;
  if (is_aborting_) flow.abort(Cause::kStopping);
  if (checks_addresses_ && is_misplaced(entry)) flow.abort(Cause::kProhibited);
  // One that has all of its data may still deliver it.
  if (sites_.is_replaced(flow.channel().edge) && flow.state() != FlowState::kClosed &&
      !was_reset_by_peer(flow.state())) {
    if (is_established(flow.state())) on_orphaned(flow);
    // A client whose SYN gets no answer sends it again, and that goes to the partner.
    flow.abort(awaits_answer(flow.state()) ? Cause::kUnknownFlow : Cause::kNetworkUnreachable);
  }
  const bool moved = entry.steering.steer(flow, mesh_.router(), routes_);
  if (flow.review() || moved || flow.state() == FlowState::kClosed) wake(entry);
}

bool FlowTable::is_misplaced(const Entry& entry) const {
  const Open& request = entry.flow.request();
  const std::optional<NodeId> exit =
      entry.steering.follows() ? mesh_.router().self() : entry.steering.destination();
  return request.forward.empty() && exit &&
         !addresses_.may_start(entry.flow.channel().id.origin, request.source.address, *exit,
                               request.destination.address);
}

}  // namespace shortpipe::tunnel
