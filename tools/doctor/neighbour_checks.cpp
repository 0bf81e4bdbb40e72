#include "tools/doctor/neighbour_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "base/error.hpp"
#include "crypto/tls.hpp"
#include "os/socket.hpp"
#include "relay/lane/lane_socket.hpp"
#include "relay/lane/proxy_tunnel.hpp"
#include "relay/marks.hpp"
#include "runtime/connector.hpp"

namespace shortpipe::tools {
namespace {

// Three SYNs.
constexpr Duration kConnectPatience = 3500ms;
constexpr Duration kHandshakePatience = 5s;
constexpr Duration kLeastWaitForRefusal = 500ms;
// Their attempts stay under the usual limit of 1,024 descriptors.
constexpr size_t kMostAtOnce = 896 / AddressRace::kMostAtOnce;

struct Neighbour {
  const config::Node& node;
  std::string topic;
  std::optional<HostPort> address;
  std::optional<std::string> interface;
  bool is_dialled_from_here = false;
  std::optional<config::HttpProxy> proxy;
};

// One call on one neighbour.
class Visit {
 public:
  Visit(Loop& loop, const config::NodeSetup& setup, const crypto::Identity& identity,
        const Neighbour& neighbour)
      : loop_(loop),
        setup_(setup),
        neighbour_(neighbour),
        address_(*neighbour.address),
        timer_(loop),
        tls_(identity, crypto::TlsSession::Role::kClient,
             [this](const PublicKey& key) {
               return std::ranges::count(neighbour_.node.public_keys, key) > 0;
             }),
        connector_(
            loop, neighbour.proxy ? neighbour.proxy->address : address_, kConnectPatience,
            [this](const Endpoint& remote) {
              return dial_tcp(remote, [this](const os::Fd& socket) { return prepare(socket); });
            },
            [this](Connector::Result result) {
              neighbour_.proxy ? ask_proxy(std::move(result)) : on_connected(std::move(result));
            }) {}

  const std::optional<Finding>& finding() const { return finding_; }

 private:
  // It must take the way that a lane takes.
  bool prepare(const os::Fd& socket) {
    if (setup_.self().has_hosts()) os::set_option(socket, SOL_SOCKET, SO_MARK, relay::kLaneMark);
    resolved_ = true;
    return !neighbour_.interface || relay::bind_to_interface(socket, *neighbour_.interface);
  }

  void ask_proxy(Connector::Result result) {
    const auto fail = [this](const std::string& why) {
      conclude(Verdict::kProblem,
               fmt::format("cannot reach {} through the proxy {}: {}", where(),
                           to_string(neighbour_.proxy->address), why),
               fmt::format("curl -v -p -x {} http://{}  # shows what the proxy says",
                           to_string(neighbour_.proxy->address), where()));
    };
    if (!result.socket) return fail(result.why);
    try {
      tunnel_.emplace(loop_, relay::ProxyWay(*neighbour_.proxy, address_), std::move(result),
                      [this, fail](Connector::Result through) {
                        through.socket ? on_connected(std::move(through)) : fail(through.why);
                      });
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  void on_connected(Connector::Result result) {
    if (!result.socket) return on_unreachable(result.error, result.why);
    watch_.emplace(loop_, std::move(result.socket));
    connected_at_ = clock_now();
    timer_.start(kHandshakePatience, [this] { on_stranger("it does not answer the handshake"); });
    take({});
  }

  void read_some() {
    std::array<uint8_t, 4096> buffer{};
    const ssize_t size = recv(watch_->fd().get(), buffer.data(), buffer.size(), 0);
    if (size > 0 || (size < 0 && errno == EAGAIN))
      return take(ByteView(buffer).first(static_cast<size_t>(std::max<ssize_t>(size, 0))));
    tls_.established() ? on_own_key_refused() : on_stranger("it closed the connection");
  }

  void take(ByteView ciphertext) {
    const bool was_established = tls_.established();
    tls_.decrypt(ciphertext, [](ByteView /*plaintext*/) { return true; });
    // A handshake's few hundred bytes always fit.
    const std::vector<uint8_t> output = std::exchange(tls_.output(), {});
    send(watch_->fd().get(), output.data(), output.size(), MSG_NOSIGNAL);
    if (tls_.refused_key()) return on_its_key_wrong();
    if (tls_.failed()) return tls_.established() ? on_own_key_refused() : on_stranger(tls_.error());
    if (tls_.established() && !was_established) {
      // In TLS 1.3 the server judges the client's key last, and says nothing if it is content.
      timer_.start(kLeastWaitForRefusal + 3 * (clock_now() - connected_at_), [this] {
        conclude(Verdict::kOk, fmt::format("{} answers, and each node accepts the other's key", where()), "");
      });
    }
    watch_->wait(Watch::kReadable, [this] { read_some(); });
  }

  void on_unreachable(int error, const std::string& why) {
    const std::string& name = neighbour_.node.name;
    // The segment needs only one of the two to reach the other.
    const Verdict verdict = neighbour_.is_dialled_from_here ? Verdict::kProblem : Verdict::kWarning;
    if (!resolved_) {
      conclude(verdict, fmt::format("cannot resolve {}: {}", address_.host, why),
               fmt::format("getent hosts {}  # then mend the name's record, or the address in the file",
                           address_.host));
    } else if (error == ECONNREFUSED) {
      conclude(verdict,
               fmt::format("{} refuses connections: {} is not running, or a firewall rejects the port",
                           where(), name),
               fmt::format("shortpipe run FILE --node {0} --key-file {0}.key  # on {0}", name));
    } else if (error == ENODEV && neighbour_.interface) {
      conclude(Verdict::kProblem, fmt::format("this host has no interface {}", *neighbour_.interface),
               "ip link  # then name one of these as the segment's interface");
    } else if (error == ENETUNREACH) {
      conclude(verdict, fmt::format("this host has no route to {}", where()),
               "ip route add default via GATEWAY");
    } else {
      conclude(verdict,
               fmt::format("cannot reach {} ({}): the port is blocked, or the host is down", where(), why),
               fmt::format(
                   "iptables -I INPUT -p tcp --dport {} -j ACCEPT  # on {}, and in its provider's firewall",
                   address_.port, name));
    }
  }

  void on_stranger(const std::string& why) {
    conclude(Verdict::kProblem, fmt::format("what listens at {} does not act as a node: {}", where(), why),
             fmt::format("ss -ltnp sport = {}  # on {}; stop that program, or choose another port",
                         address_.port, neighbour_.node.name));
  }

  void on_its_key_wrong() {
    const std::string& name = neighbour_.node.name;
    conclude(Verdict::kProblem,
             fmt::format("the key that {} shows is not the public_key of {} in this file", where(), name),
             fmt::format("shortpipe pubkey {0}.key  # on {0}; put that in the file here, and reload", name));
  }

  void on_own_key_refused() {
    const std::string& name = neighbour_.node.name;
    conclude(
        Verdict::kProblem,
        fmt::format("{} does not accept this node's key, {}", name,
                    config::to_string(crypto::public_key_of(setup_.key))),
        fmt::format("shortpipe reload  # on {}, once its file has this segment, and that public_key for {}",
                    name, setup_.name));
  }

  void conclude(Verdict verdict, std::string text, std::string mend) {
    finding_ = {verdict, neighbour_.topic, std::move(text), std::move(mend)};
    timer_.cancel();
    watch_.reset();
  }

  std::string where() const { return to_string(address_); }

  Loop& loop_;
  const config::NodeSetup& setup_;
  const Neighbour& neighbour_;
  HostPort address_;
  Timer timer_;
  crypto::Tls tls_;
  std::optional<Watch> watch_;
  std::optional<Finding> finding_;
  Time connected_at_;
  bool resolved_ = false;
  std::optional<relay::ProxyTunnel> tunnel_;
  Connector connector_;
};

std::vector<Neighbour> neighbours_of(const config::NodeSetup& setup) {
  std::vector<Neighbour> neighbours;
  for (const config::Segment& segment : setup.network.segments) {
    if (std::ranges::count(segment.between, setup.name) == 0) continue;
    const size_t own = segment.between[0] == setup.name ? 0 : 1;
    const config::Node& peer = *setup.network.find_node(segment.between[1 - own]);
    neighbours.push_back({peer,
                          segment.name.empty() ? peer.name : fmt::format("{} ({})", peer.name, segment.name),
                          setup.network.address_of(segment, 1 - own), segment.interface[own],
                          setup.network.dialler_of(segment) == own, segment.proxy[own]});
  }
  return neighbours;
}

void visit_all(const config::NodeSetup& setup, std::span<const Neighbour> neighbours, Findings& findings) {
  Loop loop;
  const crypto::Identity identity(setup.key);
  std::list<Visit> visits;
  for (const Neighbour& neighbour : neighbours) {
    if (neighbour.address) {
      visits.emplace_back(loop, setup, identity, neighbour);
    } else {
      findings.push_back(
          {Verdict::kOk, neighbour.topic, "it has no address and dials out, so run doctor there"});
    }
  }
  const auto stop_when_done = [&] {
    if (std::ranges::all_of(visits, [](const Visit& visit) { return visit.finding().has_value(); }))
      loop.stop();
    return clock_now() + 1s;
  };
  loop.run({.before_event = [](Time /*now*/) {}, .after_turn = stop_when_done});
  for (const Visit& visit : visits) findings.push_back(visit.finding().value());
}

}  // namespace

Findings check_neighbours(const config::NodeSetup& setup) {
  const std::vector<Neighbour> neighbours = neighbours_of(setup);
  Findings findings;
  for (size_t done = 0; done < neighbours.size(); done += kMostAtOnce)
    visit_all(setup, std::span(neighbours).subspan(done, std::min(kMostAtOnce, neighbours.size() - done)),
              findings);
  return findings;
}

}  // namespace shortpipe::tools
