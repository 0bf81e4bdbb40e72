#include "relay/edge/edge.hpp"

#include "base/text.hpp"
#include "os/socket.hpp"
#include "relay/edge/host_checks.hpp"
#include "relay/edge/server_legs.hpp"
#include "relay/log.hpp"
#include "tunnel/node.hpp"

namespace shortpipe::relay {

void Edge::start(tunnel::Node& node) {
  if (self_.has_hosts()) {
    interceptor_.emplace(loop_, setup_.network, self_,
                         [&node](ByteView packet) { node.gateway().from_host(packet); });
    for (const std::string& problem : find_host_problems(self_)) log::warn("{}", problem);
  }
  for (const config::Forward& forward : setup_.network.forwards) {
    if (forward.entry == self_.name) listen(node, forward);
  }
}

void Edge::listen(tunnel::Node& node, const config::Forward& forward) {
  Endpoint local = forward.listen;
  os::Fd listening = os::listening_socket(local);
  prepare_leg_socket(listening);
  os::start_listening(listening, local);
  forwards_.emplace_back(
      loop_, std::move(listening), [this, &node, &forward](os::Fd socket, const Endpoint& client) {
        if (!forward.allow.empty() && !contains(forward.allow, client.address)) {
          ++node.context().counters.flows_refused;
          return log::debug("forward {}: {} is not in `allow`", forward.name, to_string(client));
        }
        tunnel::Open request{
            .source = client, .destination = os::local_endpoint(socket), .forward = forward.name};
        auto leg = std::make_unique<SocketLeg>(loop_);
        leg->adopt(std::move(socket));
        node.flows().open(std::move(leg), tunnel::node_id(forward.exit), std::move(request), Opening::kEarly,
                          forward.chain ? &*forward.chain : nullptr);
      });
  log::info("forward {}: {} leads to {} at {}", forward.name, to_string(local), to_string(forward.to),
            forward.exit);
}

std::unique_ptr<tunnel::Leg> Edge::dial(const tunnel::Open& request, tunnel::NodeId origin) {
  if (request.forward.empty()) {
    return dial_server(loop_, self_.masquerade ? std::nullopt : std::optional(request.source),
                       request.destination);
  }
  for (const config::Forward& forward : setup_.network.forwards) {
    if (lower_case(forward.name) == lower_case(request.forward) && forward.exit == self_.name &&
        tunnel::node_id(forward.entry) == origin) {
      return dial_forward_target(loop_, forward.to);
    }
  }
  return nullptr;
}

}  // namespace shortpipe::relay
