#include "relay/forward/udp_exits.hpp"

#include "os/descriptors.hpp"
#include "os/socket.hpp"
#include "runtime/listener.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

using tunnel::DatagramKey;

// Of a conversation's first datagrams.
constexpr size_t kMostKept = 8;
constexpr size_t kMostKeptBytes = 8192;

UdpExits::UdpExits(Loop& loop, tunnel::Node& node, Inheritance& inheritance)
    : loop_(loop),
      node_(node),
      dead_(node.counters().targets_skipped),
      conversations_(loop, node.counters()) {
  for (const Record& record : inheritance.records()) {
    if (record.kind != Record::kUdpTarget) continue;
    DatagramKey key;
    uint32_t socket = 0;
    record.read(key.forward, key.client);
    Conversation& each = conversations_.add(key);
    record.read(key.forward, key.client, socket, each.name.host, each.name.port, each.remote, each.began,
                each.used_at, each.sent, each.received);
    each.rates.start_from(each.sent, each.received);
    each.has_answered = true;
    watch(each, inheritance.take(socket));
  }
}

void UdpExits::describe(ParcelWriter& parcel) const {
  for (const Conversation& each : conversations_.all()) {
    if (!each.socket) continue;
    parcel.add(Record::kUdpTarget, each.key.forward, each.key.client, parcel.enclose(each.socket->fd().get()),
               each.name.host, each.name.port, each.remote, each.began, each.used_at, each.sent,
               each.received);
  }
}

void UdpExits::set(const std::vector<config::Forward>& forwards) {
  forwards_.clear();
  for (const config::Forward& forward : forwards) forwards_[DatagramKey::of_name(forward.name)] = forward;
  conversations_.erase_if([this](const Conversation& each) {
    const auto forward = forwards_.find(each.key.forward);
    return forward == forwards_.end() || std::ranges::count(forward->second.to, each.name) == 0;
  });
}

bool UdpExits::deliver(const DatagramKey& key, ByteView payload, tunnel::NodeId origin) {
  const auto forward = forwards_.find(key.forward);
  if (forward == forwards_.end() || tunnel::node_id(forward->second.entry) != origin) return false;
  Conversation* known = conversations_.find(key);
  if (known == nullptr && os::only_reserve_is_left() && !conversations_.all().empty()) conversations_.evict();
  Conversation& conversation = known != nullptr ? *known : conversations_.add(key);
  conversation.received.count += payload.size();
  std::vector<std::vector<uint8_t>>& opening = conversation.opening;
  if (!conversation.has_answered && opening.size() < kMostKept &&
      (opening.empty() || conversation.received.count <= kMostKeptBytes))
    opening.emplace_back(payload.begin(), payload.end());

  if (known == nullptr) {
    ++node_.counters().udp_conversations;
    conversation.untried = dead_.in_order(forward->second.to);
    try_next(conversation);
  } else if (conversation.socket &&
             send(conversation.socket->fd().get(), payload.data(), payload.size(), 0) < 0 &&
             (errno == ECONNREFUSED || errno == EHOSTUNREACH)) {
    on_refused(conversation);
  }
  return true;
}

// With nothing left to try, the conversation ends, and its client's next datagram starts another.
void UdpExits::try_next(Conversation& conversation) {
  conversation.socket.reset();
  while (!conversation.addresses.empty()) {
    const IpAddress address = conversation.addresses.front();
    conversation.addresses.erase(conversation.addresses.begin());
    if (connect(conversation, {address, conversation.name.port})) return;
  }
  if (!conversation.name.host.empty() && forwards_.at(conversation.key.forward).to.size() > 1)
    dead_.note_dead(conversation.name);
  if (conversation.untried.empty()) return conversations_.erase(conversation.key);

  conversation.name = conversation.untried.front();
  conversation.untried.erase(conversation.untried.begin());
  if (const std::optional<IpAddress> address = IpAddress::parse(conversation.name.host)) {
    conversation.addresses = {*address};
    return try_next(conversation);
  }
  conversation.lookup.emplace(loop_, conversation.name.host,
                              [this, &conversation](const std::vector<IpAddress>& found, const std::string&) {
                                conversation.addresses = found;
                                try_next(conversation);
                              });
}

bool UdpExits::connect(Conversation& conversation, const Endpoint& remote) {
  os::Fd socket = os::udp_socket(remote.address.family);
  if (socket && os::is_from_reserve(socket)) {
    count_descriptor_refusal(node_.counters().out_of_descriptors);
    return false;
  }
  if (!socket || !os::start_connecting(socket, remote)) return false;
  os::prepare_relay_socket(socket);
  for (const std::vector<uint8_t>& payload : conversation.opening) {
    if (send(socket.get(), payload.data(), payload.size(), 0) < 0 && errno == ECONNREFUSED) return false;
  }
  conversation.remote = remote;
  watch(conversation, std::move(socket));
  return true;
}

void UdpExits::watch(Conversation& conversation, os::Fd socket) {
  conversation.socket.emplace(loop_, std::move(socket)).wait(Watch::kReadable, [this, &conversation] {
    read(conversation);
  });
}

void UdpExits::read(Conversation& conversation) {
  Watch& socket = conversation.socket.value();
  if (!reader_) reader_.emplace();
  const std::span<const os::UdpReader::Run> runs = reader_->read(socket.fd());
  if (runs.empty() && errno != EAGAIN && errno != EMSGSIZE) return on_refused(conversation);
  for (const os::UdpReader::Run& run : runs) {
    conversation.sent.count += run.bytes.size();
    run.for_each([&](ByteView payload) { node_.answer_datagram(conversation.key, payload); });
  }
  if (!runs.empty()) {
    conversations_.find(conversation.key);
    conversation.has_answered = true;
    conversation.opening = {};
  }
  socket.wait(Watch::kReadable, [this, &conversation] { read(conversation); });
}

// Past its opening, it ends here, so that nothing stale is sent again.
void UdpExits::on_refused(Conversation& conversation) {
  if (conversation.has_answered || conversation.opening.size() == kMostKept) {
    conversation.opening = {};
    conversation.untried = {};
  }
  try_next(conversation);
}

uint64_t UdpExits::list(uint64_t cursor, const ListDatagrams& add) {
  return conversations_.list(cursor, [&](const Conversation& each, tunnel::FlowSnapshot flow) {
    flow.destination = each.remote;
    flow.forward = forwards_.at(each.key.forward).name;
    add(each.key, std::move(flow));
  });
}

}  // namespace shortpipe::relay
