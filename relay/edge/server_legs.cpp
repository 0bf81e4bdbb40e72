#include "relay/edge/server_legs.hpp"

#include <netinet/in.h>

#include "os/socket.hpp"

namespace shortpipe::relay {

class ServerLegs::Leg final : public SocketLeg {
 public:
  Leg(ServerLegs& home, const Endpoint& client, const Endpoint& server, uint8_t dscp)
      : SocketLeg(home.loop_), home_(home) {
    int error = connect(client, server, dscp);
    if (error == EADDRINUSE || error == EADDRNOTAVAIL || error == EACCES)
      error = connect({client.address}, server, dscp);
    if (error != 0) fail_to_connect(error);
  }

  Leg(ServerLegs& home, const LegState& state, Inheritance& inheritance)
      : SocketLeg(home.loop_), home_(home) {
    resume(state, inheritance);
    enter(state.local, state.server);
  }

  ~Leg() override {
    if (claim_) home_.by_port_and_server_.erase(entry_);
  }

 private:
  int connect(Endpoint client, const Endpoint& server, uint8_t dscp) {
    os::Fd socket = os::tcp_socket(server.address.family);
    if (!socket || !put_behind_tun(socket)) return errno;
    prepare_leg_socket(socket);
    if (dscp != 0) {
      const int byte = (dscp & 0x3f) << 2;
      server.address.is_v4() ? os::set_option(socket, IPPROTO_IP, IP_TOS, byte)
                             : os::set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, byte);
    }
    client.port != 0 ? os::set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1)
                     : os::set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (client.port == 0) shorten_port_search(socket);
    if (!os::bind_to(socket, client) || !os::start_connecting(socket, server)) return errno;
    if (client.port == 0) client = os::local_endpoint(socket);
    await_connection(std::move(socket));
    enter(client, server);
    return 0;
  }

  void enter(const Endpoint& client, const Endpoint& server) {
    local_ = client;
    entry_ = home_.by_port_and_server_.insert({{client.port, server}, this});
    claim_.emplace(home_.tuples_, tunnel::Tuple{tunnel::kTcp, server, client});
  }

  void describe_kind(LegState& state) const override {
    if (!claim_) return;
    state.kind = LegState::Kind::kServer;
    state.local = local_;
    state.server = entry_->first.second;
  }

  ServerLegs& home_;
  Endpoint local_;
  Index::iterator entry_;
  std::optional<LegTuples::Claim> claim_;
};

std::unique_ptr<tunnel::Leg> ServerLegs::dial(Endpoint client, const Endpoint& server, uint8_t dscp,
                                              bool masqueraded) {
  if (masqueraded && by_port_and_server_.contains({client.port, server})) client.port = 0;
  return std::make_unique<Leg>(*this, client, server, dscp);
}

std::unique_ptr<tunnel::Leg> ServerLegs::resume(const LegState& state, Inheritance& inheritance) {
  return std::make_unique<Leg>(*this, state, inheritance);
}

void ServerLegs::probe(const Endpoint& server, uint16_t port) {
  for (auto [entry, end] = by_port_and_server_.equal_range({port, server}); entry != end; ++entry)
    entry->second->probe();
}

namespace {

class FailedLeg final : public SocketLeg {
 public:
  FailedLeg(Loop& loop, int error) : SocketLeg(loop) { fail_to_connect(error); }
};

}  // namespace

std::unique_ptr<tunnel::Leg> fail_to_dial(Loop& loop, int error) {
  return std::make_unique<FailedLeg>(loop, error);
}

}  // namespace shortpipe::relay
