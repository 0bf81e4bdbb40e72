#include "relay/forward/udp_entrances.hpp"

#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

using tunnel::DatagramKey;

UdpEntrances::UdpEntrances(Loop& loop, tunnel::Node& node, const Inheritance& inheritance)
    : loop_(loop),
      node_(node),
      ports_(std::bind_front(&UdpEntrances::listen, this)),
      clients_(loop, node.counters()) {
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
  for (const auto& [port, watch] : ports_.sockets())
    describe_listener(parcel, PortUse::kUdpForward, watch.fd().get());
  for (const auto& client : clients_.all()) {
    parcel.add(Record::kUdpClient, client.key.forward, client.key.client, client.port, Endpoint{client.local},
               client.began, client.used_at, client.sent, client.received);
  }
}

void UdpEntrances::listen(Ports::Sockets& watches, const Endpoint& port, Inheritance& inheritance) {
  Endpoint local = port;
  watches.try_emplace(port, loop_, inheritance.listen(PortUse::kUdpForward, local, os::prepare_relay_socket))
      .first->second.wait(Watch::kReadable, [this, port] { read(port); });
}

void UdpEntrances::prune() {
  clients_.erase_if([&forwards = ports_.forwards()](const auto& client) {
    return !forwards.contains(client.port) ||
           DatagramKey::of_name(forwards.at(client.port).name) != client.key.forward;
  });
}

void UdpEntrances::read(const Endpoint& port) {
  const config::Forward& forward = ports_.forwards().at(port);
  const uint64_t name = DatagramKey::of_name(forward.name);
  const tunnel::ClassId traffic_class =
      tunnel::class_id(forward.traffic_class.value_or(TrafficClass::kDefault));
  Watch& watch = ports_.socket_at(port);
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
  os::send_datagram(ports_.socket_at(client->port).fd(), {client->local, key.client}, payload);
  return true;
}

uint64_t UdpEntrances::list(uint64_t cursor, const ListDatagrams& add) {
  return clients_.list(cursor, [&](const auto& client, tunnel::FlowSnapshot flow) {
    flow.is_origin = true;
    flow.destination = {client.local, client.port.port};
    flow.forward = ports_.forwards().at(client.port).name;
    add(client.key, std::move(flow));
  });
}

}  // namespace shortpipe::relay
