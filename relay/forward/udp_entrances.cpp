#include "relay/forward/udp_entrances.hpp"

#include "runtime/log.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

using tunnel::DatagramKey;

UdpEntrances::UdpEntrances(Loop& loop, tunnel::Node& node, const Inheritance& inheritance)
    : loop_(loop), node_(node), clients_(loop, node.counters()) {
  for (const Record& record : inheritance.records()) {
    if (record.kind != Record::kUdpClient) continue;
    DatagramKey key;
    record.read(key.forward, key.client);
    auto& client = clients_.add(key);
    Endpoint local;
    record.read(key.forward, key.client, client.port, local, client.began, client.used_at, client.sent,
                client.received);
    client.local = local.address;
    client.rates.start_from(client.sent, client.received);
  }
}

void UdpEntrances::describe(ParcelWriter& parcel) const {
  for (const auto& [port, watch] : ports_) describe_listener(parcel, PortUse::kUdpForward, watch.fd().get());
  for (const auto& client : clients_.all()) {
    parcel.add(Record::kUdpClient, client.key.forward, client.key.client, client.port, Endpoint{client.local},
               client.began, client.used_at, client.sent, client.received);
  }
}

void UdpEntrances::prepare(const Forwards& wanted, Inheritance& inheritance) {
  for (const auto& [port, forward] : wanted) {
    if (ports_.contains(port)) continue;
    // A port cannot be bound to one address and to all of them at once.
    std::erase_if(ports_, [&, number = port.port](const auto& open) {
      return open.first.port == number && !wanted.contains(open.first);
    });
    Endpoint local = port;
    ports_.try_emplace(port, loop_, inheritance.listen(PortUse::kUdpForward, local, os::prepare_relay_socket))
        .first->second.wait(Watch::kReadable, [this, own = port] { read(own); });
  }
}

void UdpEntrances::commit(Forwards wanted) {
  std::erase_if(ports_, [&](const auto& open) { return !wanted.contains(open.first); });
  for (const auto& [port, forward] : wanted) {
    if (!forwards_.contains(port) || forwards_.at(port) != forward)
      log::info("{}", describe_forward(forward));
  }
  forwards_ = std::move(wanted);
  clients_.erase_if([this](const auto& client) {
    return !forwards_.contains(client.port) ||
           DatagramKey::of_name(forwards_.at(client.port).name) != client.key.forward;
  });
}

void UdpEntrances::roll_back() {
  commit(forwards_);
  Inheritance none;
  prepare(forwards_, none);
}

void UdpEntrances::read(const Endpoint& port) {
  const config::Forward& forward = forwards_.at(port);
  const uint64_t name = DatagramKey::of_name(forward.name);
  const tunnel::ClassId traffic_class =
      tunnel::class_id(forward.traffic_class.value_or(TrafficClass::kDefault));
  Watch& watch = ports_.at(port);
  if (!reader_) reader_.emplace();
  for (const os::UdpReader::Run& run : reader_->read(watch.fd())) {
    if (!forward.allow.empty() && !contains(forward.allow, run.path.remote.address)) {
      ++node_.counters().packets_rejected;
      continue;
    }
    const DatagramKey key{name, run.path.remote};
    auto* client = clients_.find(key);
    if (client == nullptr) {
      ++node_.counters().udp_conversations;
      client = &clients_.add(key);
    }
    client->port = port;
    client->local = run.path.local;
    client->sent.count += run.bytes.size();
    run.for_each([&](ByteView payload) {
      node_.send_datagram(key, payload, tunnel::node_id(forward.exit),
                          forward.chain ? &*forward.chain : nullptr, traffic_class, forward.paths);
    });
  }
  watch.wait(Watch::kReadable, [this, port] { read(port); });
}

bool UdpEntrances::answer(const DatagramKey& key, ByteView payload) {
  auto* client = clients_.find(key);
  if (client == nullptr) return false;
  client->received.count += payload.size();
  os::send_datagram(ports_.at(client->port).fd(), {client->local, key.client}, payload);
  return true;
}

uint64_t UdpEntrances::list(uint64_t cursor, const ListDatagrams& add) {
  return clients_.list(cursor, [&](const auto& client, tunnel::FlowSnapshot flow) {
    flow.is_origin = true;
    flow.destination = {client.local, client.port.port};
    flow.forward = forwards_.at(client.port).name;
    add(client.key, std::move(flow));
  });
}

}  // namespace shortpipe::relay
