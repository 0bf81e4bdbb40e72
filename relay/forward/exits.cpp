#include "relay/forward/exits.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/values.hpp"
#include "os/descriptors.hpp"
#include "os/route_lookup.hpp"
#include "os/socket.hpp"
#include "relay/leg/socket_leg.hpp"
#include "runtime/log.hpp"
#include "tunnel/ip/internet.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::relay {
namespace {

using Kind = config::Forward::Kind;

// For each of a name's addresses.
constexpr Duration kPatience = 10s;
// Of each target over the next.
constexpr Duration kHeadStart = 250ms;

// Version 2 of HAProxy's PROXY protocol.
std::vector<uint8_t> proxy_header(const Endpoint& client, const Endpoint& server) {
  constexpr uint8_t kProxyCommand = 0x21;
  constexpr uint8_t kTcpOverIpv4 = 0x11;
  constexpr uint8_t kTcpOverIpv6 = 0x21;
  std::vector<uint8_t> addresses;
  for (const Endpoint& end : {client, server})
    std::ranges::copy(end.address.bytes(), std::back_inserter(addresses));
  tunnel::Writer{addresses}(client.port, server.port);
  std::vector<uint8_t> header{'\r', '\n', '\r', '\n', 0, '\r', '\n', 'Q', 'U', 'I', 'T', '\n'};
  tunnel::Writer{header}(kProxyCommand, client.address.is_v4() ? kTcpOverIpv4 : kTcpOverIpv6,
                         ByteView(addresses));
  return header;
}

bool prepare(const os::Fd& socket) {
  // A race takes more descriptors than the one that the flow was admitted for.
  if (os::is_from_reserve(socket)) {
    errno = EMFILE;
    return false;
  }
  prepare_leg_socket(socket);
  return true;
}

bool is_well_formed(const HostPort& target) {
  try {
    return config::parse_host_port(to_string(target), {}) == target;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

// Tries the targets in their order. One that is silent keeps its chance while the next is tried.
class Exits::Leg final : public SocketLeg {
 public:
  Leg(Exits& home, std::shared_ptr<const config::Forward> forward, const tunnel::Open& request)
      : SocketLeg(home.loop_),
        home_(home),
        forward_(std::move(forward)),
        targets_(forward_->kind == Kind::kProxy ? std::vector{request.target}
                                                : home.dead_.in_order(forward_->to)),
        attempts_(targets_.size()),
        head_start_(home.loop_) {
    if (forward_->sends_proxy_header) header_ = proxy_header(request.source, request.destination);
    try_next();
  }

  ~Leg() override {
    if (port_ != 0) home_.ports_.release(server_, port_);
  }

 private:
  void describe_kind(LegState& state) const override {
    if (!state.socket && !state.failure) state.kind = LegState::Kind::kToBeDialled;
  }

  void try_next() {
    if (tried_ == targets_.size()) return;
    const size_t place = tried_++;
    attempts_[place] = std::make_unique<Connector>(
        home_.loop_, targets_[place], kPatience, [this](const Endpoint& remote) { return dial(remote); },
        [this, place](Connector::Result result) {
          result.socket ? on_connected(place, std::move(result)) : on_failed(place, result);
        });
    if (tried_ < targets_.size()) head_start_.start(kHeadStart, [this] { try_next(); });
  }

  os::Fd dial(const Endpoint& remote) {
    if (forward_->kind != Kind::kProxy || home_.may_dial(*forward_, remote.address))
      return home_.ports_.dial(remote, prepare, home_.counters_.out_of_ports);
    ++home_.counters_.proxy_dials_forbidden;
    errno = EACCES;
    return {};
  }

  void on_failed(size_t place, const Connector::Result& result) {
    log::debug("cannot reach {}: {}", to_string(targets_[place]), result.why);
    attempts_[place].reset();
    if (targets_.size() > 1) home_.dead_.note_dead(targets_[place]);
    ++failed_ == targets_.size() ? fail_to_connect(result.error) : try_next();
  }

  void on_connected(size_t place, Connector::Result result) {
    for (size_t earlier = 0; earlier < place; ++earlier) {
      if (attempts_[earlier]) home_.dead_.note_dead(targets_[earlier]);
    }
    home_.dead_.note_alive(targets_[place]);
    head_start_.cancel();
    attempts_.clear();
    server_ = {result.address, targets_[place].port};
    port_ = os::local_endpoint(result.socket).port;
    // It fits in a new socket. A failure here takes the socket's error, which the leg must still learn.
    if (!header_.empty() && send(result.socket.get(), header_.data(), header_.size(), MSG_NOSIGNAL) < 0 &&
        result.error == 0)
      result.error = errno;
    adopt(std::move(result.socket), result.error);
  }

  Exits& home_;
  std::shared_ptr<const config::Forward> forward_;
  std::vector<HostPort> targets_;
  std::vector<std::unique_ptr<Connector>> attempts_;
  size_t tried_ = 0;
  size_t failed_ = 0;
  Timer head_start_;
  std::vector<uint8_t> header_;
  Endpoint server_;
  uint16_t port_ = 0;
};

void Exits::set(std::vector<config::Forward> forwards, std::vector<Prefix> network) {
  forwards_.clear();
  for (config::Forward& forward : forwards) {
    auto& place = forwards_[lower_case(forward.name)];
    place = std::make_shared<const config::Forward>(std::move(forward));
  }
  network_ = std::move(network);
}

std::unique_ptr<tunnel::Leg> Exits::dial(const tunnel::Open& request, tunnel::NodeId origin) {
  const auto found = forwards_.find(lower_case(request.forward));
  if (found == forwards_.end()) return nullptr;
  const config::Forward& forward = *found->second;
  const bool fits = forward.kind == Kind::kProxy
                        ? is_well_formed(request.target)
                        : request.target.host.empty() &&
                              request.source.address.family == request.destination.address.family;
  return fits && tunnel::node_id(forward.entry) == origin
             ? std::make_unique<Leg>(*this, found->second, request)
             : nullptr;
}

bool Exits::may_dial(const config::Forward& proxy, const IpAddress& address) const {
  // As an IPv6 address, this would lead to any IPv4 one.
  if (Prefix::parse("::ffff:0:0/96")->contains(address)) return false;
  return contains(proxy.reaches, address) ||
         (proxy.reaches_internet && tunnel::is_internet(address) && !contains(network_, address) &&
          os::device_towards(address) != "lo");
}

}  // namespace shortpipe::relay
