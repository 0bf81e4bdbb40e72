#pragma once

#include <list>

#include "relay/forward/proxy_request.hpp"
#include "relay/leg/socket_leg.hpp"
#include "tunnel/counters.hpp"

namespace shortpipe::relay {

// A client whose request is known. It is answered when the exit has dialled.
class ProxyLeg final : public SocketLeg {
 public:
  ProxyLeg(Loop& loop, os::Fd client, Dialect dialect);
  ProxyLeg(Loop& loop, const LegState& state, Inheritance& inheritance);

  void admit() override;
  void refuse(tunnel::Cause cause) override;

 private:
  void describe_kind(LegState& state) const override;

  std::optional<Dialect> unanswered_;
};

// The clients of this node's proxies that have yet to say what they want.
class ProxyClients {
 public:
  // `port` is the proxy's `listen`.
  using Asked =
      std::function<void(const Endpoint& port, os::Fd socket, const Endpoint& client, const ProxyRequest&)>;

  ProxyClients(Loop& loop, tunnel::Counters& counters, Asked asked)
      : loop_(loop), counters_(counters), asked_(std::move(asked)) {}

  void add(const Endpoint& port, os::Fd socket, const Endpoint& remote, std::string said = "");
  void describe(ParcelWriter& parcel) const;
  void resume(Inheritance& inheritance);

 private:
  struct Client {
    Client(Loop& loop, os::Fd socket) : watch(loop, std::move(socket)), timeout(loop) {}

    Watch watch;
    Timer timeout;
    Endpoint port;
    Endpoint remote;
    std::string said;
  };
  using Clients = std::list<Client>;

  void read(Clients::iterator client);
  void dismiss(Clients::iterator client);

  Loop& loop_;
  tunnel::Counters& counters_;
  Asked asked_;
  Clients clients_;  // the oldest first
};

}  // namespace shortpipe::relay
