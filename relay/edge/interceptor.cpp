#include "relay/edge/interceptor.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <random>
#include <system_error>

#include "os/socket.hpp"
#include "os/tun.hpp"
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
        syn_(syn.bytes.begin(), syn.bytes.end()) {}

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

 private:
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
  bool admitted_ = false;
};

static os::Fd open_own_tun() {
  try {
    return os::open_tun(kTunName);
  } catch (const std::system_error& error) {
    const char* hint = error.code().value() == EBUSY
                           ? "another node is running in this network namespace"
                           : "a node with `ip` or `subnets` needs CAP_NET_ADMIN and /dev/net/tun";
    throw std::runtime_error(std::string(error.what()) + "; " + hint);
  }
}

Interceptor::Interceptor(Loop& loop, const config::Network& network, const config::Node& self,
                         OnPacket on_packet)
    : loop_(loop),
      on_packet_(std::move(on_packet)),
      tun_(loop, open_own_tun()),
      buffer_(tunnel::kMaxFrameBody),
      clients_(0, tunnel::TupleHash{std::random_device()()}) {
  std::map<Family, ListenerPorts> ports;
  for (const Prefix& own : prefixes_of(self)) {
    if (!ports.contains(own.address.family)) ports[own.address.family] = listen(own.address.family);
  }
  setup_.emplace(network, self, ports);
  tun_.wait(Watch::kReadable, [this] { read_some(); });
}

ListenerPorts Interceptor::listen(Family family) {
  Endpoint local{*IpAddress::parse(family == Family::kIpv4 ? "127.0.0.1" : "::1")};
  os::Fd socket = os::listening_socket(local);
  if (!os::set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1)) os::throw_errno("make a socket transparent");
  prepare_leg_socket(socket);
  os::start_listening(socket, local);
  const Listener& listener =
      listeners_.emplace_back(loop_, std::move(socket), [this](os::Fd accepted, const Endpoint& client) {
        const auto entry = clients_.find({tunnel::kTcp, client, os::local_endpoint(accepted)});
        if (entry != clients_.end() && entry->second->awaits_socket())
          entry->second->adopt(std::move(accepted));
      });
  const os::Fd& plain = plain_listeners_.emplace_back(os::listening_socket(local));
  os::start_listening(plain, local);
  return {os::local_endpoint(listener.fd()).port, os::local_endpoint(plain).port};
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
  ClientLeg*& client = clients_[syn.tuple];
  if (client != nullptr && client->absorbs(syn)) return nullptr;
  auto leg = std::make_unique<ClientLeg>(*this, syn);
  client = leg.get();
  return leg;
}

void Interceptor::deliver(ByteView packet) {
  // The kernel drops what it does not like, as any router may.
  if (!packet.empty()) std::ignore = write(tun_.fd().get(), packet.data(), packet.size());
}

}  // namespace shortpipe::relay
