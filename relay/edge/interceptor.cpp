#include "relay/edge/interceptor.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <random>

#include "os/descriptors.hpp"
#include "os/socket.hpp"
#include "os/sysctl.hpp"
#include "relay/edge/marks.hpp"
#include "relay/edge/socket_leg.hpp"
#include "tunnel/limits.hpp"
#include "tunnel/packet/refusal.hpp"

namespace shortpipe::relay {

constexpr int kPacketsPerTurn = 64;
// Three SYN-ACKs. A repeated SYN starts it anew.
constexpr Duration kHandshakeLimit = 4s;

// A client's leg, from its SYN on. Admitting it writes the SYN back, and the kernel does the handshake.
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
    if (!std::exchange(admitted_, true)) hand_to_kernel(syn_);
  }

  void refuse(tunnel::Cause cause) override {
    if (!admitted_) home_.deliver(tunnel::make_refusal(*tunnel::IpPacket::parse(syn_), cause));
  }

  // Another SYN for the same ports. Returns whether this leg deals with it.
  bool absorbs(const tunnel::IpPacket& syn) {
    if (syn.tcp_sequence() != sequence_) {
      // The client has left this connection. If the kernel has it, the kernel will find that out.
      if (!connected()) fail_to_connect(ECONNREFUSED);
      return false;
    }
    if (admitted_) hand_to_kernel(syn.bytes);
    return true;
  }

  bool awaits_socket() const { return admitted_ && !connected() && !failure(); }

  void take(os::Fd accepted) {
    place_.reset();
    adopt(std::move(accepted));
  }

  void give_up() { fail_to_connect(ENOBUFS); }

 private:
  void make_way() {
    place_.reset();
    ++home_.counters_.syns_refused;
    refuse(tunnel::Cause::kOverloaded);
    give_up();
  }

  // The kernel tells nobody when a client answers its SYN-ACK with a reset, or not at all.
  void hand_to_kernel(ByteView syn) {
    home_.deliver(syn);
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
  bool admitted_ = false;
};

namespace {

os::Fd listen_on_loopback(Family family, bool transparent) {
  Endpoint local{*IpAddress::parse(family == Family::kIpv4 ? "127.0.0.1" : "::1")};
  os::Fd socket = os::listening_socket(local);
  if (transparent && !os::set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1))
    os::throw_errno("make a socket transparent");
  prepare_leg_socket(socket);
  os::start_listening(socket, local);
  return socket;
}

bool host_has(Family family) {
  const auto is_on = [](const std::string& device) {
    return os::read_sysctl("net.ipv6.conf." + device + ".disable_ipv6") == 0;
  };
  return family == Family::kIpv4 || (is_on("lo") && is_on(kTunName));
}

// An exit serves other nodes in any family, and a promise to keep traffic off the host's routes holds in any.
bool uses(const EdgeRole& role, Family family) {
  return !of_family(role.own, family).empty() ||
         ((role.is_exit || role.uses_exit || role.blocks_when_down) && host_has(family));
}

}  // namespace

Interceptor::Listeners::Listeners(Interceptor& home, Family family)
    : transparent(
          home.loop_, listen_on_loopback(family, true),
          [&home](os::Fd socket, const Endpoint& client) { home.accept(std::move(socket), client); },
          &home.counters_.out_of_descriptors),
      plain(listen_on_loopback(family, false)) {}

ListenerPorts Interceptor::Listeners::ports() const {
  return {os::local_endpoint(transparent.fd()).port, os::local_endpoint(plain).port};
}

Interceptor::Interceptor(Loop& loop, tunnel::Counters& counters, OnPacket on_packet)
    : loop_(loop),
      counters_(counters),
      on_packet_(std::move(on_packet)),
      tun_(loop, open_own_tun()),
      buffer_(tunnel::kMaxFrameBody),
      clients_(0, tunnel::TupleHash{std::random_device()()}) {
  tun_.wait(Watch::kReadable, [this] { read_some(); });
}

void Interceptor::take(const EdgeRole& role) {
  std::map<Family, Listeners> added;
  PortsByFamily ports;
  for (const Family family : {Family::kIpv4, Family::kIpv6}) {
    if (!uses(role, family)) continue;
    auto& holder = listeners_.contains(family) ? listeners_ : added;
    ports[family] = holder.try_emplace(family, *this, family).first->second.ports();
  }
  setup_.apply(role, ports);
  listeners_.merge(added);
  std::erase_if(listeners_, [&](const auto& entry) { return !ports.contains(entry.first); });
}

void Interceptor::accept(os::Fd socket, const Endpoint& client) {
  const auto entry = clients_.find({tunnel::kTcp, client, os::local_endpoint(socket)});
  if (entry == clients_.end() || !entry->second->awaits_socket()) return;
  if (!os::is_from_reserve(socket)) return entry->second->take(std::move(socket));
  count_descriptor_refusal(counters_.out_of_descriptors);
  entry->second->give_up();
}

void Interceptor::read_some() {
  for (int count = 0; count < kPacketsPerTurn; ++count) {
    const ssize_t size = read(tun_.fd().get(), buffer_.data(), buffer_.size());
    if (size < 0 && errno == EBADFD) throw std::runtime_error(std::string(kTunName) + " was deleted");
    if (size <= 0) break;
    on_packet_(ByteView(buffer_).first(static_cast<size_t>(size)));
  }
  tun_.wait(Watch::kReadable, [this] { read_some(); });
}

std::unique_ptr<tunnel::Leg> Interceptor::hold(const tunnel::IpPacket& syn) {
  if (const auto known = clients_.find(syn.tuple); known != clients_.end() && known->second->absorbs(syn))
    return nullptr;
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

void Interceptor::deliver(ByteView packet) {
  // The kernel drops what it does not like, as any router may.
  if (!packet.empty()) std::ignore = write(tun_.fd().get(), packet.data(), packet.size());
}

}  // namespace shortpipe::relay
