#include "tunnel/flow/flow_table.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

// Whether the frame's sender takes the flow for open, and would go on waiting if it heard nothing.
static bool awaits_answer(const Frame& frame) {
  return frame.has(kProbe) || frame.type == FrameType::kOpened ||
         (frame.type == FrameType::kReset && (frame.position > 0 || frame.has(kFinished)));
}

FlowTable::FlowTable(Context& context, Mesh& mesh, Host& host)
    : context_(context), mesh_(mesh), host_(host) {}

void FlowTable::open(std::unique_ptr<Leg> client, NodeId exit, Open request, Opening opening,
                     const Chain* preferred) {
  const std::optional<Route> route = mesh_.router().pick(exit, preferred);
  if (!route || flows_.size() >= kMaxFlows) {
    ++context_.counters.flows_refused;
    return client->refuse(route ? Cause::kOverloaded : Cause::kNetworkUnreachable);
  }
  // Each exit gets a range of numbers to itself; see SeenFlows.
  uint64_t& number = next_numbers_.try_emplace(exit, uint64_t{next_numbers_.size()} << 48).first->second;
  const FlowId id{mesh_.router().self(), context_.settings.incarnation, number++};
  request.acceptor_incarnation = mesh_.topology().find(exit)->incarnation;
  add(id, *route).open(watched(std::move(client), id), std::move(request), opening);
  wake(id);
}

Flow& FlowTable::add(const FlowId& id, const Route& route) {
  std::shared_ptr<Path>& path = paths_[route];
  if (!path)
    path = std::make_shared<Path>(route, mesh_.topology().follow(mesh_.router().self(), route), context_.now);
  return flows_.try_emplace(id, Channel{context_, mesh_, id, path}).first->second.flow;
}

std::unique_ptr<Leg> FlowTable::watched(std::unique_ptr<Leg> leg, const FlowId& id) {
  leg->on_ready = [this, id] { wake(id); };
  return leg;
}

void FlowTable::receive(Frame frame) {
  const FlowId id = frame.flow;
  const auto known = flows_.find(id);
  const bool is_new = known == flows_.end() || known->second.flow.state() == Flow::State::kAwaitingOpen;
  if (frame.type == FrameType::kOpen && is_new) {
    on_open(frame);
  } else if (is_new && awaits_answer(frame)) {
    // This edge has closed the flow, or has restarted.
    forget(id);
    answer_with_reset(frame, Cause::kUnknownFlow);
  } else if (known != flows_.end()) {
    known->second.flow.receive(std::move(frame));
  } else {
    on_stray(std::move(frame));
  }
  wake(id);
}

void FlowTable::on_open(const Frame& frame) {
  if (seen_.contains(frame.flow)) return answer_with_reset(frame, Cause::kUnknownFlow);
  seen_.insert(frame.flow);
  std::optional<Open> request = decode<Open>(frame.body);
  const std::optional<Cause> refusal = request ? objection(*request, frame.flow.origin) : Cause::kProhibited;
  std::unique_ptr<Leg> server = refusal ? nullptr : host_.dial(*request, frame.flow.origin);
  if (!server) {
    ++context_.counters.flows_refused;
    flows_.erase(frame.flow);
    return answer_with_reset(frame, refusal.value_or(Cause::kProhibited));
  }
  if (flows_.contains(frame.flow) && awaiting_open_ > 0) --awaiting_open_;
  add(frame.flow, frame.route.reversed()).accept(watched(std::move(server), frame.flow), std::move(*request));
}

std::optional<Cause> FlowTable::objection(const Open& request, NodeId origin) {
  if (request.acceptor_incarnation != context_.settings.incarnation) return Cause::kUnknownFlow;
  if (flows_.size() >= kMaxFlows) return Cause::kOverloaded;
  const Router& router = mesh_.router();
  const IpAddress& source = request.source.address;
  const IpAddress& destination = request.destination.address;
  if (!request.forward.empty() || (source.family == destination.family && router.owner_of(source) == origin &&
                                   router.owner_of(destination) == router.self())) {
    return std::nullopt;
  }
  ++context_.counters.spoofed;
  return Cause::kProhibited;
}

// A frame of a flow that has ended here, or has not begun.
void FlowTable::on_stray(Frame frame) {
  if (frame.flow.origin == mesh_.router().self() || seen_.contains(frame.flow)) return;
  const bool has_stream = frame.type == FrameType::kData || frame.type == FrameType::kFin;
  if (has_stream && awaiting_open_ < kMaxFlowsAwaitingOpen) {
    ++awaiting_open_;
    Flow& flow = add(frame.flow, frame.route.reversed());
    return flow.receive(std::move(frame));
  }
  // Part of the flow is lost for good, so its OPEN must not be honoured.
  if (has_stream || frame.type == FrameType::kReset) seen_.insert(frame.flow);
}

void FlowTable::answer_with_reset(const Frame& frame, Cause cause) {
  mesh_.send({.type = FrameType::kReset,
              .route = frame.route.reversed(),
              .flow = frame.flow,
              .body = encode(Reset{cause}, context_.memory)});
}

void FlowTable::forget(const FlowId& id) {
  if (id.origin != mesh_.router().self()) seen_.insert(id);
  flows_.erase(id);
}

void FlowTable::abort_all() {
  for (auto& [id, entry] : flows_) entry.flow.abort(Cause::kAborted);
  flows_.clear();
}

void FlowTable::wake(const FlowId& id) {
  const auto found = flows_.find(id);
  if (found != flows_.end() && !std::exchange(found->second.ready, true)) ready_.push_back(id);
}

void FlowTable::tick() {
  update_paths();
  if (context_.now - reviewed_at_ >= 1s) review_flows();
}

void FlowTable::update_paths() {
  std::erase_if(paths_, [](const auto& entry) { return entry.second.use_count() == 1; });
  for (const auto& [route, path] : paths_) {
    path->update(mesh_.topology().follow(mesh_.router().self(), route), context_.now);
  }
}

void FlowTable::review_flows() {
  reviewed_at_ = context_.now;
  awaiting_open_ = 0;
  for (auto& [id, entry] : flows_) {
    if (entry.flow.review()) wake(id);
    if (entry.flow.state() == Flow::State::kAwaitingOpen) ++awaiting_open_;
  }
}

void FlowTable::service() {
  if (std::exchange(topology_version_, mesh_.topology().version()) != mesh_.topology().version()) {
    update_paths();
    review_flows();
  }
  const auto run_all = [this](std::vector<FlowId>& ids, bool late) {
    running_.swap(ids);
    for (const FlowId& id : running_) run(id, late);
    running_.clear();
  };
  run_all(ready_, false);
  if (context_.now >= late_at_) run_all(late_, true);
}

void FlowTable::run(const FlowId& id, bool late) {
  const auto found = flows_.find(id);
  if (found == flows_.end()) return;
  Entry& entry = found->second;
  (late ? entry.late : entry.ready) = false;
  entry.flow.service(late);
  if (entry.flow.state() == Flow::State::kClosed) {
    forget(id);
  } else if (entry.flow.wants_late_service() && !std::exchange(entry.late, true)) {
    if (late_.empty()) late_at_ = context_.now + kAckDelay;
    late_.push_back(id);
  }
}

std::optional<Time> FlowTable::deadline() const {
  if (!ready_.empty()) return context_.now;
  return late_.empty() ? std::nullopt : std::optional(late_at_);
}

void FlowTable::for_each(const std::function<void(const Flow&)>& visit) const {
  for (const auto& [id, entry] : flows_) visit(entry.flow);
}

}  // namespace shortpipe::tunnel
