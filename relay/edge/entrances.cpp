#include "relay/edge/entrances.hpp"

#include "os/descriptors.hpp"
#include "os/socket.hpp"
#include "relay/edge/socket_leg.hpp"
#include "runtime/log.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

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
    log::info("forward {}: {} leads to {} at {}", forward.name, to_string(local), to_string(forward.to),
              forward.exit);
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
    return log::debug("forward {}: {} is not in `allow`", forward.name, to_string(client));
  }
  if (os::is_from_reserve(socket)) {
    ++counters.flows_refused;
    return count_descriptor_refusal(counters.out_of_descriptors);
  }
  tunnel::Open request{.source = client,
                       .destination = os::local_endpoint(socket),
                       .forward = forward.name,
                       .paths = forward.paths};
  auto leg = std::make_unique<SocketLeg>(loop_);
  leg->adopt(std::move(socket));
  node_.open(std::move(leg), tunnel::node_id(forward.exit), std::move(request), Opening::kEarly,
             forward.chain ? &*forward.chain : nullptr,
             tunnel::class_id(forward.traffic_class.value_or(TrafficClass::kDefault)));
}

}  // namespace shortpipe::relay
