#include "relay/forward/entrances.hpp"

#include "os/descriptors.hpp"
#include "os/socket.hpp"
#include "relay/leg/socket_leg.hpp"
#include "runtime/log.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

Entrances::Entrances(Loop& loop, tunnel::Node& node, Inheritance& inheritance)
    : loop_(loop),
      node_(node),
      proxy_clients_(loop, node.counters(), std::bind_front(&Entrances::on_asked, this)),
      ports_(std::bind_front(&Entrances::listen, this)) {
  proxy_clients_.resume(inheritance);
}

void Entrances::describe(ParcelWriter& parcel) const {
  for (const auto& [local, listener] : ports_.sockets())
    describe_listener(parcel, PortUse::kForward, listener.fd().get());
  proxy_clients_.describe(parcel);
}

void Entrances::listen(Ports::Sockets& listeners, const Endpoint& port, Inheritance& inheritance) {
  Endpoint local = port;
  listeners.try_emplace(
      port, loop_, inheritance.listen(PortUse::kForward, local, prepare_leg_socket),
      [this, port](os::Fd socket, const Endpoint& client) {
        accept(ports_.forwards().at(port), std::move(socket), client);
      },
      &node_.counters().out_of_descriptors);
}

void Entrances::accept(const config::Forward& forward, os::Fd socket, const Endpoint& client) {
  tunnel::Counters& counters = node_.counters();
  if (!forward.allow.empty() && !contains(forward.allow, client.address)) {
    ++counters.flows_refused;
    return log::debug("{} {}: {} is not in `allow`", forward.noun(), forward.name, to_string(client));
  }
  if (os::is_from_reserve(socket)) {
    ++counters.flows_refused;
    return count_descriptor_refusal(counters.out_of_descriptors);
  }
  if (forward.kind == config::Forward::Kind::kProxy)
    return proxy_clients_.add(forward.listen, std::move(socket), client);
  tunnel::Open request{.source = client, .destination = os::local_endpoint(socket)};
  auto leg = std::make_unique<SocketLeg>(loop_);
  leg->adopt(std::move(socket));
  open(forward, std::move(leg), std::move(request));
}

void Entrances::on_asked(const Endpoint& port, os::Fd socket, const Endpoint& client,
                         const ProxyRequest& request) {
  // The file may have changed meanwhile.
  const auto proxy = ports_.forwards().find(port);
  if (proxy == ports_.forwards().end() || proxy->second.kind != config::Forward::Kind::kProxy) return;
  tunnel::Open wish{.source = client, .destination = os::local_endpoint(socket), .target = request.target};
  open(proxy->second, std::make_unique<ProxyLeg>(loop_, std::move(socket), request.dialect), std::move(wish));
}

void Entrances::open(const config::Forward& forward, std::unique_ptr<tunnel::Leg> leg, tunnel::Open request) {
  request.forward = forward.name;
  request.paths = forward.paths;
  node_.open(std::move(leg), tunnel::node_id(forward.exit), std::move(request),
             forward.kind == config::Forward::Kind::kProxy ? Opening::kConfirmed : Opening::kEarly,
             forward.chain ? &*forward.chain : nullptr,
             tunnel::class_id(forward.traffic_class.value_or(TrafficClass::kDefault)));
}

}  // namespace shortpipe::relay
