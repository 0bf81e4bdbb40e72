#include "relay/forward/entrances.hpp"

#include "os/descriptors.hpp"
#include "os/socket.hpp"
#include "relay/leg/socket_leg.hpp"
#include "runtime/log.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

std::string describe_forward(const config::Forward& forward) {
  std::string targets;
  for (const HostPort& target : forward.to) targets += (targets.empty() ? "" : ", then ") + to_string(target);
  return fmt::format("{} {}: {}{} leads to {}{}", forward.noun(), forward.name,
                     forward.kind == config::Forward::Kind::kUdp ? "UDP " : "", to_string(forward.listen),
                     targets.empty() ? "" : targets + " at ", forward.exit);
}

Entrances::Entrances(Loop& loop, tunnel::Node& node, Inheritance& inheritance)
    : loop_(loop),
      node_(node),
      proxy_clients_(loop, node.counters(), std::bind_front(&Entrances::on_asked, this)) {
  proxy_clients_.resume(inheritance);
}

void Entrances::prepare(const Forwards& wanted, Inheritance& inheritance) {
  for (const auto& [local, forward] : wanted) {
    if (listeners_.contains(local)) continue;
    // A port cannot be bound to one address and to all of them at once.
    std::erase_if(listeners_, [&, port = local.port](const auto& listener) {
      return listener.first.port == port && !wanted.contains(listener.first);
    });
    listen(local, inheritance);
  }
}

void Entrances::commit(Forwards wanted) {
  std::erase_if(listeners_, [&](const auto& listener) { return !wanted.contains(listener.first); });
  for (const auto& [local, forward] : wanted) {
    if (const auto old = forwards_.find(local); old != forwards_.end() && old->second == forward) continue;
    log::info("{}", describe_forward(forward));
  }
  forwards_ = std::move(wanted);
}

void Entrances::roll_back() {
  commit(forwards_);
  Inheritance none;
  prepare(forwards_, none);
}

void Entrances::describe(ParcelWriter& parcel) const {
  for (const auto& [local, listener] : listeners_)
    describe_listener(parcel, PortUse::kForward, listener.fd().get());
  proxy_clients_.describe(parcel);
}

void Entrances::listen(const Endpoint& wanted, Inheritance& inheritance) {
  Endpoint local = wanted;
  listeners_.try_emplace(
      wanted, loop_, inheritance.listen(PortUse::kForward, local, prepare_leg_socket),
      [this, wanted](os::Fd socket, const Endpoint& client) {
        accept(forwards_.at(wanted), std::move(socket), client);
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
  const auto proxy = forwards_.find(port);
  if (proxy == forwards_.end() || proxy->second.kind != config::Forward::Kind::kProxy) return;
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
