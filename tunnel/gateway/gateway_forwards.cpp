#include <boost/endian/conversion.hpp>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "tunnel/gateway/gateway.hpp"
#include "tunnel/ip/make_packet.hpp"

// A UDP forward's datagrams cross as IPv6 packets, so that every node queues, repairs and duplicates them as
// it does any other. The forward's end is an address in the discard prefix, which no host has.
namespace shortpipe::tunnel {
namespace {

constexpr Prefix kForwards{{Family::kIpv6, {1}}, 64};  // 100::/64
constexpr Prefix kMappedIpv4{{Family::kIpv6, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}}, 96};
constexpr size_t kUdpHeaderSize = 8;

Tuple tuple_of(const DatagramKey& key) {
  Tuple tuple{kUdp, key.client, {kForwards.address, 1}};
  boost::endian::store_big_u64(&tuple.destination.address.octets[8], key.forward);
  if (key.client.address.is_v4()) {
    tuple.source.address = kMappedIpv4.address;
    std::ranges::copy(key.client.address.bytes(), &tuple.source.address.octets[12]);
  }
  return tuple;
}

DatagramKey key_of(const Tuple& tuple) {
  DatagramKey key{boost::endian::load_big_u64(&tuple.destination.address.octets[8]), tuple.source};
  if (kMappedIpv4.contains(tuple.source.address))
    key.client.address = IpAddress::from_bytes(tuple.source.address.bytes().subspan(12));
  return key;
}

}  // namespace

uint64_t DatagramKey::of_name(std::string_view name) {
  uint64_t hash = 0;
  for (const char letter : lower_case(name)) hash = hash_of({hash, static_cast<uint8_t>(letter)});
  return hash;
}

bool Gateway::is_of_forward(const Tuple& tuple) {
  return kForwards.contains(tuple.destination.address) || kForwards.contains(tuple.source.address);
}

void Gateway::send_datagram(const DatagramKey& key, ByteView payload, NodeId exit,
                            const Treatment& treatment) {
  const Tuple tuple = tuple_of(key);
  const Place exits = addresses_.named(exit);
  Conversation* known = conversations_.find(tuple, context_.now);
  const bool keeps_exit =
      known != nullptr && exits.has(known->exit) && (exits.nodes.size() == 1 || sites_.is_up(known->exit));
  if (!keeps_exit || !known->choice) {
    const uint64_t label = label_of(tuple);
    const NodeId edge = keeps_exit ? known->exit : sites_.pick(exits, label);
    Conversation fresh{
        .exit = edge,
        .label = label,
        .account = {treatment.traffic_class,
                    context_.hosts.enter(key.client.address, is_private(sealing_.seal_with(edge)))}};
    Treatment fitting = treatment;
    if (treatment.chain != nullptr && !router_.joins(*treatment.chain, edge)) fitting.chain = nullptr;
    choose_paths(fresh, fitting);
    known = &conversations_.remember(tuple, std::move(fresh), context_.now);
  }
  carry_datagram(tuple, payload, *known);
}

void Gateway::answer_datagram(const DatagramKey& key, ByteView payload) {
  const Tuple tuple = tuple_of(key).reversed();
  if (Conversation* known = conversations_.find(tuple, context_.now)) carry_datagram(tuple, payload, *known);
}

void Gateway::carry_datagram(const Tuple& tuple, ByteView payload, Conversation& conversation) {
  const std::vector<uint8_t> bytes = make_datagram(tuple.source, tuple.destination, payload);
  if (const std::optional<IpPacket> packet = IpPacket::parse(bytes)) carry(*packet, conversation);
}

void Gateway::deliver_datagram(const IpPacket& packet, const Frame& frame) {
  const bool is_reply = !kForwards.contains(packet.tuple.destination.address);
  const Tuple asked = is_reply ? packet.tuple.reversed() : packet.tuple;
  const Conversation* known = is_reply ? conversations_.find(asked, context_.now) : nullptr;
  if (asked.protocol != kUdp || packet.transport.size() < kUdpHeaderSize ||
      (is_reply && (known == nullptr || known->exit != frame.flow.origin)) ||
      !host_.deliver_datagram(key_of(asked), is_reply, packet.transport.subspan(kUdpHeaderSize),
                              frame.flow.origin)) {
    ++context_.counters.spoofed;
    return;
  }
  ++context_.counters.packets_received;
  if (is_reply) return;
  const bool is_new = conversations_.find(asked.reversed(), context_.now) == nullptr;
  prepare_reply(packet, frame);
  if (is_new) context_.hosts.learn(frame.account.host, key_of(asked).client.address);
}

uint64_t Gateway::list_datagrams(uint64_t cursor, std::vector<FlowSnapshot>& flows) {
  return host_.list_datagrams(cursor, [&](const DatagramKey& key, FlowSnapshot flow) {
    Conversation* known =
        conversations_.find(flow.is_origin ? tuple_of(key) : tuple_of(key).reversed(), context_.now);
    if (known == nullptr) return;
    flow.key = known->label;
    flow.paths = known->paths;
    flow.traffic_class = known->account.traffic_class;
    if (const std::optional<Route>& route = route_of(*known)) {
      flow.has_route = true;
      flow.route = *route;
      flow.nodes = mesh_.topology().follow(router_.self(), *route).nodes;
      flow.seal = sealing_.seal_on(*route, known->exit);
    }
    flows.push_back(std::move(flow));
  });
}

}  // namespace shortpipe::tunnel
