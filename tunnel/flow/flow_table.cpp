#include "tunnel/flow/flow_table.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

// Whether the frame's sender takes the flow for open, and would go on waiting if it heard nothing.
static bool wants_answer(const Frame& frame) {
  return frame.has(kProbe) || frame.type == FrameType::kOpened || frame.type == FrameType::kMove ||
         (frame.type == FrameType::kReset && (frame.position > 0 || frame.has(kFinished)));
}

FlowTable::FlowTable(Context& context, const AddressPlan& addresses, Rules& rules, Mesh& mesh, Sites& sites,
                     Sealing& sealing, Host& host)
    : context_(context),
      addresses_(addresses),
      rules_(rules),
      mesh_(mesh),
      sites_(sites),
      sealing_(sealing),
      host_(host) {}

std::optional<Cause> FlowTable::lack_of_room() {
  if (context_.leaving) return Cause::kStopping;
  if (flows_.size() < kMaxFlows) return std::nullopt;
  ++context_.counters.flows_over_limit;
  return Cause::kOverloaded;
}

FlowTable::Entry& FlowTable::add(const FlowId& id, NodeId edge, const Route& route, const Account& account) {
  const auto [entry, added] = flows_.try_emplace(
      id, Channel{context_, mesh_, sealing_, routes_, id, edge, routes_.get(route), account});
  if (added) entry->second.place = by_age_.emplace_hint(by_age_.end(), next_serial_++, &entry->second);
  return entry->second;
}

std::unique_ptr<Leg> FlowTable::watched(std::unique_ptr<Leg> leg, const FlowId& id) {
  leg->on_ready = [this, id] { wake(id); };
  return leg;
}

std::optional<NodeId> FlowTable::authenticate(const Frame& frame, Flow* flow) {
  std::optional<NodeId> edge = flow != nullptr ? flow->channel().edge : frame.flow.origin;
  if (edge == mesh_.router().self()) edge = frame.edge ? frame.edge : mesh_.end_of(frame.route.reversed());
  if (!edge) return std::nullopt;
  if (frame.type == FrameType::kLost && !frame.edge && !sealing_.takes_unsealed(*edge)) {
    if (flow != nullptr) flow->on_hint_of_loss(frame.route.reversed(), frame.position);
    wake(frame.flow);
    return std::nullopt;
  }
  if (sealing_.is_from(frame, *edge)) return edge;
  if (frame.type == FrameType::kOpen && !frame.edge && sealing_.forbids(frame.route, *edge)) {
    ++context_.counters.refused_unsealed;
    answer_with_reset(frame, *edge, Cause::kProhibited);
  }
  return std::nullopt;
}

void FlowTable::receive(Frame frame) {
  const FlowId id = frame.flow;
  const auto known = flows_.find(id);
  const std::optional<NodeId> edge =
      authenticate(frame, known != flows_.end() ? &known->second.flow : nullptr);
  if (!edge) return;
  const bool is_new = known == flows_.end() || known->second.flow.state() == FlowState::kAwaitingOpen;
  if (frame.type == FrameType::kOpen && is_new) {
    if (edge == id.origin) on_open(frame);
  } else if (is_new && wants_answer(frame)) {
    // This edge has closed the flow, or has restarted.
    forget(id);
    answer_with_reset(frame, *edge, Cause::kUnknownFlow);
  } else if (known != flows_.end()) {
    Entry& entry = known->second;
    if ((frame.type == FrameType::kOpen || frame.type == FrameType::kMove) &&
        entry.steering.is_news(frame.position)) {
      entry.steering.follow(routes_.get(frame.route.reversed()), frame.position);
      entry.steering.steer(entry.flow, mesh_.router(), routes_);
    }
    entry.flow.receive(std::move(frame));
  } else {
    on_stray(std::move(frame));
  }
  wake(id);
}

void FlowTable::on_open(const Frame& frame) {
  if (seen_.contains(frame.flow)) return answer_with_reset(frame, frame.flow.origin, Cause::kUnknownFlow);
  seen_.insert(frame.flow, context_.now);
  std::optional<Open> request = decode<Open>(frame.body);
  const std::optional<Cause> refusal = request ? objection(*request, frame.flow.origin) : Cause::kProhibited;
  std::unique_ptr<Leg> server = refusal ? nullptr : host_.dial(*request, frame.flow.origin);
  if (!server) {
    ++context_.counters.flows_refused;
    forget(frame.flow);
    return answer_with_reset(frame, frame.flow.origin, refusal.value_or(Cause::kProhibited));
  }
  awaiting_open_.erase(frame.flow);
  context_.hosts.learn(frame.account.host, request->source.address);
  Entry& entry = add(frame.flow, frame.flow.origin, frame.route.reversed(), frame.account);
  if (request->paths == Paths::kBond || request->paths == Paths::kDuplicate)
    entry.flow.use_bond(bond_back(frame, *request));
  entry.flow.accept(watched(std::move(server), frame.flow), std::move(*request));
  entry.dialling = true;
  ++pending_dials_[frame.flow.origin];
  entry.steering.follow(routes_.get(frame.route.reversed()), frame.position);
  entry.steering.steer(entry.flow, mesh_.router(), routes_);
}

// Each edge picks the paths for what it sends, since capacity differs by direction.
std::shared_ptr<RouteChoice> FlowTable::bond_back(const Frame& open, const Open& request) {
  Router& router = mesh_.router();
  Chain chain;
  if (request.keeps_to_nodes) {
    for (const NodeId node : routes_.get(open.route.reversed())->state().nodes)
      chain.nodes.push_back(router.name_of(node));
  }
  return router.choice(open.flow.origin, &chain, request.paths);
}

void FlowTable::note_dial_over(Entry& entry) {
  if (!std::exchange(entry.dialling, false)) return;
  const auto pending = pending_dials_.find(entry.flow.channel().id.origin);
  if (--pending->second == 0) pending_dials_.erase(pending);
}

std::optional<Cause> FlowTable::objection(const Open& request, NodeId origin) {
  if (request.acceptor_incarnation != context_.settings.incarnation) return Cause::kUnknownFlow;
  if (const auto refusal = lack_of_room()) return refusal;
  if (const auto pending = pending_dials_.find(origin);
      pending != pending_dials_.end() && pending->second >= kMaxPendingDials) {
    ++context_.counters.dials_refused;
    return Cause::kOverloaded;
  }
  if (!request.forward.empty()) return std::nullopt;
  if (!addresses_.admits(origin, request.source.address, request.destination.address)) {
    ++context_.counters.spoofed;
    return Cause::kProhibited;
  }
  const Opener syn{{kTcp, request.source, request.destination}, true, request.dscp};
  return rules_.admit(syn, origin) ? std::nullopt : std::optional(Cause::kRefused);
}

// A frame of a flow that has ended here, or has not begun.
void FlowTable::on_stray(Frame frame) {
  if (frame.flow.origin == mesh_.router().self() || seen_.contains(frame.flow)) return;
  const bool has_stream = frame.type == FrameType::kData || frame.type == FrameType::kFin;
  if (has_stream && awaiting_open_.size() < kMaxFlowsAwaitingOpen) {
    awaiting_open_.insert(frame.flow);
    Flow& flow = add(frame.flow, frame.flow.origin, frame.route.reversed(), frame.account).flow;
    return flow.receive(std::move(frame));
  }
  // Part of the flow is lost for good, so its OPEN must not be honoured.
  if (has_stream || frame.type == FrameType::kReset) seen_.insert(frame.flow, context_.now);
}

void FlowTable::answer_with_reset(const Frame& frame, NodeId edge, Cause cause) {
  sealing_.send({.type = FrameType::kReset,
                 .flags = frame.type == FrameType::kOpen ? kLight : kNoFlags,
                 .route = frame.route.reversed(),
                 .flow = frame.flow,
                 .body = encode(Reset{cause}, context_.memory),
                 .account = frame.account,
                 .edge = edge});
}

void FlowTable::forget(const FlowId& id) {
  if (id.origin != mesh_.router().self()) seen_.insert(id, context_.now);
  const auto found = flows_.find(id);
  if (found == flows_.end()) return;
  Entry& entry = found->second;
  note_dial_over(entry);
  if (on_ended && (entry.flow.is_origin() || entry.steering.follows())) on_ended(entry.flow);
  if (entry.steering.may_differ(entry.flow.channel())) unconfirmed_ends_.add(entry.flow.channel());
  awaiting_open_.erase(id);
  by_age_.erase(entry.place);
  flows_.erase(found);
}

void FlowTable::wake(const FlowId& id) {
  if (const auto found = flows_.find(id); found != flows_.end()) wake(found->second);
}

void FlowTable::wake(Entry& entry) {
  if (!std::exchange(entry.ready, true)) ready_.push_back(entry.flow.channel().id);
}

void FlowTable::service() {
  follow_topology();
  review_some();
  serve_waiting();
  if (context_.now >= late_at_) {
    overdue_.insert(overdue_.end(), late_.begin(), late_.end());
    late_.clear();
  }
  for (std::deque<FlowId>* line : {&ready_, &overdue_}) {
    for (size_t left = std::min(line->size(), kFlowsPerTurn); left > 0; --left) {
      const FlowId id = line->front();
      line->pop_front();
      run(id, line == &overdue_);
    }
  }
}

void FlowTable::run(const FlowId& id, bool late) {
  const auto found = flows_.find(id);
  if (found == flows_.end()) return;
  Entry& entry = found->second;
  (late ? entry.late : entry.ready) = false;
  entry.flow.service(late);
  if (!is_dialling(entry.flow.state())) note_dial_over(entry);
  if (entry.flow.state() == FlowState::kClosed) {
    forget(id);
  } else if (entry.flow.wants_late_service() && !std::exchange(entry.late, true)) {
    if (late_.empty()) late_at_ = context_.now + kAckDelay;
    late_.push_back(id);
  }
}

std::optional<Time> FlowTable::deadline() const {
  if (!ready_.empty() || !overdue_.empty() || rounds_left_ > 0 || waiting_unseen_ > 0) return context_.now;
  return late_.empty() ? std::nullopt : std::optional(late_at_);
}

FlowPage FlowTable::list(uint64_t cursor) const {
  FlowPage page;
  auto next = by_age_.lower_bound(cursor);
  for (; next != by_age_.end() && page.flows.size() < kFlowsPerTurn; ++next) {
    const Flow& flow = next->second->flow;
    if (flow.state() != FlowState::kAwaitingOpen) page.flows.push_back(flow.snapshot());
  }
  if (next != by_age_.end()) page.next = next->first;
  return page;
}

}  // namespace shortpipe::tunnel
