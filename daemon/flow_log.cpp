#include "daemon/flow_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "runtime/log.hpp"
#include "tools/control/chains.hpp"

namespace shortpipe::daemon {
namespace {

using tunnel::Cause;
using tunnel::FlowSnapshot;

// In words that are the same at both edges.
std::string_view ender_of(const FlowSnapshot& flow) {
  using Party = tunnel::FlowOutcome::Party;
  const Party party = flow.outcome.by;
  const bool on_clients_side = (party == Party::kOwnHost || party == Party::kThisEdge) == flow.is_origin;
  if (party == Party::kOwnHost || party == Party::kOtherHost) return on_clients_side ? "client" : "server";
  return on_clients_side ? "entry" : "exit";
}

std::string_view reason_of(std::optional<Cause> cause) {
  if (!cause) return "finished";
  switch (*cause) {
    case Cause::kAborted:
      return "reset";
    case Cause::kRefused:
      return "refused";
    case Cause::kHostUnreachable:
      return "host unreachable";
    case Cause::kNetworkUnreachable:
      return "network unreachable";
    case Cause::kProhibited:
      return "prohibited";
    case Cause::kTimedOut:
      return "timed out";
    case Cause::kOverloaded:
      return "overloaded";
    case Cause::kUnknownFlow:
      return "forgotten";
    case Cause::kStopping:
      return "stopping";
  }
  return "unknown";  // a newer node's
}

}  // namespace

void log_ended_flow(const FlowSnapshot& flow, const tunnel::Node& node) {
  if (!log::is_enabled(log::Level::kInfo) || flow.forward.starts_with('@')) return;
  const std::string source = to_string(flow.source);
  const bool is_proxied = !flow.target.host.empty();
  const std::string destination =
      is_proxied ? printable(to_string(flow.target)) : to_string(flow.destination);
  const std::vector<std::string> chain = tools::chain_of(flow, node);
  const std::string_view ender = ender_of(flow);
  const std::string_view reason = reason_of(flow.outcome.cause);
  const bool is_forward = !flow.forward.empty();
  log::record(fmt::format("flow {} to {} via {}: sent {}, received {} in {}; ended by the {}: {}", source,
                          is_forward && !is_proxied ? "forward " + flow.forward : destination,
                          fmt::join(chain, " > "), to_string(flow.sent), to_string(flow.received),
                          to_string(flow.age), ender, reason),
              {{"event", "flow"},
               {"source", source},
               {"destination", destination},
               {"forward", is_forward ? log::Field::Value(flow.forward) : log::Field::Value()},
               {"chain", chain},
               {"edge", flow.is_origin ? "entry" : "exit"},
               {"sent_bytes", flow.sent.count},
               {"received_bytes", flow.received.count},
               {"duration_s", to_seconds(flow.age)},
               {"ended_by", ender},
               {"reason", reason}});
}

void log_route_move(const tunnel::RouteMove& move, const tunnel::Node& node) {
  const auto describe = [&](const tunnel::Route& route) {
    const std::vector<tunnel::NodeId> nodes = node.follow(route).nodes;
    std::vector<std::string> chain = tools::labelled_chain(route, nodes, node);
    // A reload may have removed one of its segments.
    if (nodes.back() != move.destination) chain.insert(chain.end(), {"...", node.name_of(move.destination)});
    return fmt::format("[{}]", fmt::join(chain, " > "));
  };
  log::info("route to {} moves from {} to {}: {}", node.name_of(move.destination), describe(move.from),
            describe(move.to), move.reason);
}

}  // namespace shortpipe::daemon
