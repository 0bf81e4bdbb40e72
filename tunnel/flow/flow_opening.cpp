#include "tunnel/flow/flow_table.hpp"

// The flows that start at this edge.
namespace shortpipe::tunnel {

void FlowTable::open(std::unique_ptr<Leg> client, Wanted wish) {
  Waiting waiting{std::move(client), std::move(wish), context_.now};
  if (try_to_start(waiting)) return;
  if (waiting_.size() < kMaxWaitingFlows) return waiting_.push_back(std::move(waiting));
  ++context_.counters.syns_refused;
  refuse(*waiting.client, Cause::kNetworkUnreachable);
}

bool FlowTable::try_to_start(Waiting& waiting) {
  Open& request = waiting.wish.request;
  const Tuple tuple{kTcp, request.source, request.destination};
  const NodeId exit = sites_.pick(waiting.wish.exits, tuple.hash(context_.settings.incarnation));
  Router& router = mesh_.router();
  if (!router.reaches(exit) && !context_.leaving) return false;
  if (request.paths != Paths::kBest && router.declines_bonds(exit)) {
    ++context_.counters.bonds_declined;
    request.paths = Paths::kBest;
  }
  const Chain& chain = waiting.wish.chain;
  const bool has_chain = !chain.nodes.empty() && router.joins(chain, exit);
  const std::shared_ptr<RouteChoice> choice =
      router.choice(exit, has_chain ? &chain : nullptr, request.paths);
  request.paths = choice->kind;
  request.keeps_to_nodes = has_chain;
  start(std::move(waiting.client), router.route(*choice), choice, std::move(request), waiting.wish.opening,
        waiting.wish.traffic_class);
  return true;
}

// Each has one look after a change of the topology, and one at each tick.
void FlowTable::serve_waiting() {
  if (std::exchange(waiting_version_, mesh_.topology().version()) != mesh_.topology().version())
    waiting_unseen_ = waiting_.size();
  for (size_t left = kFlowsPerTurn; left > 0 && waiting_unseen_ > 0; --left, --waiting_unseen_) {
    Waiting waiting = std::move(waiting_.front());
    waiting_.pop_front();
    if (waiting.client->failure() && !waiting.client->connected()) {
      ++context_.counters.flows_refused;
    } else if (try_to_start(waiting)) {
      continue;
    } else if (context_.now - waiting.since < kWaitForPath) {
      waiting_.push_back(std::move(waiting));
    } else {
      refuse(*waiting.client, Cause::kNetworkUnreachable);
    }
  }
}

void FlowTable::refuse(Leg& client, Cause cause) {
  ++context_.counters.flows_refused;
  client.refuse(cause);
}

void FlowTable::open_along(std::unique_ptr<Leg> client, const Route& route, Open request) {
  const bool up = !route.empty() && mesh_.topology().follow(mesh_.router().self(), route).up;
  request.paths = Paths::kBest;
  start(std::move(client), up ? std::optional(route) : std::nullopt, nullptr, std::move(request),
        Opening::kConfirmed, {});
}

void FlowTable::start(std::unique_ptr<Leg> client, const std::optional<Route>& route,
                      const std::shared_ptr<RouteChoice>& choice, Open request, Opening opening,
                      ClassId traffic_class) {
  // The route may be newer than the active routes' states.
  follow_topology();
  if (const std::optional<Cause> refusal = route ? lack_of_room() : Cause::kNetworkUnreachable)
    return refuse(*client, *refusal);
  const NodeId exit = routes_.get(*route)->state().nodes.back();
  if (sealing_.forbids(*route, exit)) {
    ++context_.counters.refused_unsealed;
    return refuse(*client, Cause::kProhibited);
  }
  // Each exit gets a range of numbers to itself; see SeenFlows.
  uint64_t& number = next_numbers_.try_emplace(exit, uint64_t{next_numbers_.size()} << 48).first->second;
  const FlowId id{mesh_.router().self(), context_.settings.incarnation, number++};
  request.acceptor_incarnation = mesh_.topology().find(exit)->incarnation;
  const HostId host = context_.hosts.enter(request.source.address, is_private(sealing_.seal_with(exit)));
  Entry& entry = add(id, exit, *route, {traffic_class, host});
  entry.steering.lead(choice);
  if (request.paths != Paths::kBest) entry.flow.use_bond(choice);
  entry.flow.open(watched(std::move(client), id), std::move(request), opening);
  wake(id);
}

}  // namespace shortpipe::tunnel
