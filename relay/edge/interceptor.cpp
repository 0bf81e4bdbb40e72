#include "relay/edge/interceptor.hpp"

#include <random>

#include "os/descriptors.hpp"
#include "os/socket.hpp"
#include "tunnel/ip/refusal.hpp"

namespace shortpipe::relay {

// Three SYN-ACKs. A repeated SYN starts it anew.
constexpr Duration kHandshakeLimit = 4s;

// A client's leg, from its SYN on. Admitting it passes the SYN on, and the kernel does the handshake.
class Interceptor::ClientLeg final : public SocketLeg {
 public:
  ClientLeg(Interceptor& home, const tunnel::IpPacket& syn)
      : SocketLeg(home.loop_),
        home_(home),
        tuple_(syn.tuple),
        sequence_(syn.tcp_sequence()),
        syn_(syn.bytes.begin(), syn.bytes.end()) {
    place_.emplace(home.backlog_, tuple_.source.address, [this] { make_way(); });
  }

  ~ClientLeg() override {
    const auto entry = home_.clients_.find(tuple_);
    if (entry != home_.clients_.end() && entry->second == this) home_.clients_.erase(entry);
  }

  void admit() override {
    if (admitted()) return;
    claim_.emplace(home_.legs_, tuple_);
    hand_to_kernel(syn_);
  }

  void refuse(tunnel::Cause cause) override {
    if (!admitted()) home_.deliver(tunnel::make_refusal(*tunnel::IpPacket::parse(syn_), cause));
  }

  // Another SYN for the same ports. Returns whether this leg deals with it.
  bool absorbs(const tunnel::IpPacket& syn) {
    if (syn.tcp_sequence() == sequence_) {
      if (admitted()) hand_to_kernel(syn.bytes);
      return true;
    }
    // The client has left this connection, or the SYN is forged. The kernel's answer finds out which.
    if (is_open_in_kernel()) {
      home_.setup_.send_to_leg(syn.bytes);
      return true;
    }
    if (!connected()) fail_to_connect(ECONNREFUSED);
    return false;
  }

  bool awaits_socket() const { return admitted() && !connected() && !failure(); }

  void take(os::Fd accepted) {
    place_.reset();
    adopt(std::move(accepted));
  }

  void resume_as(const LegState& state, Inheritance& inheritance) {
    resume(state, inheritance);
    if (connected() || failure()) place_.reset();
    if (!state.admitted) return;
    claim_.emplace(home_.legs_, tuple_);
    if (!connected()) limit_handshake();
  }

  void give_up() { fail_to_connect(ENOBUFS); }

 private:
  bool admitted() const { return claim_.has_value(); }

  void describe_kind(LegState& state) const override {
    state.kind = LegState::Kind::kClient;
    state.admitted = admitted();
    state.syn = syn_;
  }

  void make_way() {
    place_.reset();
    ++home_.counters_.syns_refused;
    refuse(tunnel::Cause::kOverloaded);
    give_up();
  }

  // The kernel tells nobody when a client answers its SYN-ACK with a reset, or not at all.
  void hand_to_kernel(ByteView syn) {
    home_.setup_.send_to_leg(syn);
    limit_handshake();
  }

  void limit_handshake() {
    handshake_.start(kHandshakeLimit, [this] {
      if (!connected()) fail_to_connect(ETIMEDOUT);
    });
  }

  Interceptor& home_;
  Timer handshake_{home_.loop_};
  tunnel::Tuple tuple_;
  uint32_t sequence_;
  std::vector<uint8_t> syn_;
  std::optional<SynBacklog::Place> place_;
  std::optional<LegTuples::Claim> claim_;
};

namespace {

os::Fd listen_for_clients(Family family) {
  Endpoint local{*IpAddress::parse(family == Family::kIpv4 ? "127.0.0.1" : "::1")};
  os::Fd socket = os::listening_socket(local);
  if (!put_behind_tun(socket)) os::throw_errno("make a socket transparent");
  prepare_leg_socket(socket);
  os::start_listening(socket, local);
  return socket;
}

// An exit serves other nodes in any family, and a promise to keep traffic off the host's routes holds in any.
bool uses(const EdgeRole& role, Family family) {
  const bool wanted =
      !of_family(role.own, family).empty() || role.is_exit || role.uses_exit || role.blocks_when_down;
  return wanted && (os::tcp_socket(family) || errno != EAFNOSUPPORT);
}

}  // namespace

Interceptor::Interceptor(Loop& loop, tunnel::Counters& counters, Inheritance& inheritance, OnPacket on_packet,
                         Callback on_new_survey)
    : loop_(loop),
      counters_(counters),
      on_packet_(std::move(on_packet)),
      on_new_survey_(std::move(on_new_survey)),
      clients_(0, tunnel::TupleHash{std::random_device()()}),
      setup_(loop, inheritance, [this](ByteView packet) { from_host(packet); }) {
  for (const Record& record : inheritance.records()) {
    if (record.kind == Record::kClosedLegs) legs_.resume(record);
    if (record.kind != Record::kLegListener) continue;
    Family family{};
    uint32_t place = 0;
    record.read(family, place);
    add_listener(listeners_, family, inheritance.take(place));
  }
}

void Interceptor::describe(ParcelWriter& parcel) const {
  setup_.describe(parcel);
  for (const auto& [family, listener] : listeners_)
    parcel.add(Record::kLegListener, family, parcel.enclose(listener.fd().get()));
  legs_.describe(parcel);
}

void Interceptor::add_listener(std::map<Family, Listener>& to, Family family, os::Fd socket) {
  to.try_emplace(
      family, loop_, std::move(socket),
      [this](os::Fd accepted, const Endpoint& client) { accept(std::move(accepted), client); },
      &counters_.out_of_descriptors);
}

void Interceptor::take(const EdgeRole& role) {
  std::map<Family, Listener> added;
  std::vector<Endpoint> ports;
  for (const Family family : {Family::kIpv4, Family::kIpv6}) {
    if (!uses(role, family)) continue;
    if (!listeners_.contains(family)) add_listener(added, family, listen_for_clients(family));
    ports.push_back(os::local_endpoint((added.contains(family) ? added : listeners_).at(family).fd()));
  }
  setup_.apply(role, ports);
  listeners_.merge(added);
  std::erase_if(listeners_, [&](const auto& entry) { return !uses(role, entry.first); });
  if (!keeper_) keeper_.emplace(loop_, setup_, counters_.setup_repairs, on_new_survey_);
}

void Interceptor::accept(os::Fd socket, const Endpoint& client) {
  const auto entry = clients_.find({tunnel::kTcp, client, os::local_endpoint(socket)});
  if (entry == clients_.end() || !entry->second->awaits_socket()) return;
  if (!os::is_from_reserve(socket)) return entry->second->take(std::move(socket));
  count_descriptor_refusal(counters_.out_of_descriptors);
  entry->second->give_up();
}

void Interceptor::from_host(ByteView bytes) {
  const std::optional<tunnel::IpPacket> packet = tunnel::IpPacket::parse(bytes);
  if (packet && !pass_to_leg(*packet)) on_packet_(bytes);
}

bool Interceptor::pass_to_leg(const tunnel::IpPacket& packet) {
  const tunnel::Tuple tuple = packet.quoted ? packet.quoted->reversed() : packet.tuple;
  if (packet.is_syn()) {
    if (const auto known = clients_.find(tuple); known != clients_.end() && known->second->absorbs(packet))
      return true;
    legs_.forget_closed(tuple);
  } else if (tuple.protocol == tunnel::kTcp) {
    if (legs_.contains(tuple)) {
      setup_.send_to_leg(packet.bytes);
      return true;
    }
    // It may be for a masqueraded leg that conntrack has forgotten.
    server_legs_.probe(tuple.source, tuple.destination.port);
  }
  return false;
}

std::unique_ptr<tunnel::Leg> Interceptor::resume(const LegState& state, Inheritance& inheritance) {
  if (state.kind == LegState::Kind::kServer) return server_legs_.resume(state, inheritance);
  const std::optional<tunnel::IpPacket> syn = tunnel::IpPacket::parse(state.syn);
  if (!syn || !syn->is_syn()) return nullptr;
  auto leg = std::make_unique<ClientLeg>(*this, *syn);
  leg->resume_as(state, inheritance);
  clients_[syn->tuple] = leg.get();
  return leg;
}

std::unique_ptr<tunnel::Leg> Interceptor::hold(const tunnel::IpPacket& syn) {
  if (!backlog_.has_room_for(syn.tuple.source.address)) {
    ++counters_.syns_refused;
  } else if (os::only_reserve_is_left()) {
    count_descriptor_refusal(counters_.out_of_descriptors);
  } else {
    auto leg = std::make_unique<ClientLeg>(*this, syn);
    clients_[syn.tuple] = leg.get();
    return leg;
  }
  deliver(tunnel::make_refusal(syn, tunnel::Cause::kOverloaded));
  return nullptr;
}

std::unique_ptr<tunnel::Leg> Interceptor::dial(const tunnel::Open& request, bool masqueraded) {
  return server_legs_.dial(request.source, request.destination, request.dscp, masqueraded);
}

void Interceptor::deliver(ByteView packet) {
  const std::optional<tunnel::IpPacket> parsed = tunnel::IpPacket::parse(packet);
  if (!parsed) return;
  if (parsed->is_syn()) legs_.forget_closed(parsed->tuple.reversed());
  joiner_.add(*parsed);
}

}  // namespace shortpipe::relay
