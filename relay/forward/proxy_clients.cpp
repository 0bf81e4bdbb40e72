#include "relay/forward/proxy_clients.hpp"

#include "os/socket.hpp"
#include "runtime/http_head.hpp"

namespace shortpipe::relay {
namespace {

constexpr size_t kMostClients = 4096;
constexpr Duration kPatience = 10s;

// These few bytes are the first on their socket, and so they fit.
void say(const os::Fd& socket, std::string_view words) {
  if (!words.empty()) send(socket.get(), words.data(), words.size(), MSG_NOSIGNAL);
}

// Closing a socket that has unread bytes resets it, and the client may then never see its answer.
void prepare_to_close(const os::Fd& socket) {
  recv(socket.get(), nullptr, 1 << 20, MSG_TRUNC);
  os::set_reset_on_close(socket, false);
}

}  // namespace

ProxyLeg::ProxyLeg(Loop& loop, os::Fd client, Dialect dialect) : SocketLeg(loop), unanswered_(dialect) {
  adopt(std::move(client));
}

ProxyLeg::ProxyLeg(Loop& loop, const LegState& state, Inheritance& inheritance)
    : SocketLeg(loop),
      unanswered_(state.kind == LegState::Kind::kSocksClient ? Dialect::kSocks : Dialect::kHttp) {
  resume(state, inheritance);
}

void ProxyLeg::admit() {
  if (const auto dialect = std::exchange(unanswered_, std::nullopt))
    say(socket(), proxy_answer(*dialect, std::nullopt));
}

void ProxyLeg::refuse(tunnel::Cause cause) {
  const auto dialect = std::exchange(unanswered_, std::nullopt);
  if (!dialect) return;
  say(socket(), proxy_answer(*dialect, cause));
  prepare_to_close(socket());
}

void ProxyLeg::describe_kind(LegState& state) const {
  if (unanswered_)
    state.kind = unanswered_ == Dialect::kSocks ? LegState::Kind::kSocksClient : LegState::Kind::kHttpClient;
}

void ProxyClients::add(const Endpoint& port, os::Fd socket, const Endpoint& remote, std::string said) {
  if (clients_.size() == kMostClients) dismiss(clients_.begin());
  const auto client = clients_.emplace(clients_.end(), loop_, std::move(socket));
  client->port = port;
  client->remote = remote;
  client->said = std::move(said);
  client->watch.wait(Watch::kReadable, [this, client] { read(client); });
  client->timeout.start(kPatience, [this, client] { dismiss(client); });
}

// It looks before it reads, so that what follows the request stays in the socket, for the flow.
void ProxyClients::read(Clients::iterator client) {
  const os::Fd& socket = client->watch.fd();
  std::array<char, HttpHead::kLongest> piece{};
  const ssize_t size = recv(socket.get(), piece.data(), piece.size(), MSG_PEEK);
  if (size == 0 || (size < 0 && errno != EAGAIN)) return void(clients_.erase(client));

  const size_t heard = client->said.size();
  const size_t answered = ProxyRequest::parse(client->said).answer.size();
  const ProxyRequest request =
      ProxyRequest::parse(client->said.append(piece.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))));
  const bool is_whole = request.state == ProxyRequest::State::kWhole;
  recv(socket.get(), piece.data(), (is_whole ? request.size : client->said.size()) - heard, 0);
  say(socket, std::string_view(request.answer).substr(answered));
  if (request.state == ProxyRequest::State::kRefused) return dismiss(client);
  if (!is_whole) return client->watch.wait(Watch::kReadable, [this, client] { read(client); });

  ++counters_.proxy_requests;
  asked_(client->port, client->watch.release(), client->remote, request);
  clients_.erase(client);
}

void ProxyClients::dismiss(Clients::iterator client) {
  ++counters_.proxy_requests;
  ++counters_.proxy_requests_bad;
  prepare_to_close(client->watch.fd());
  clients_.erase(client);
}

void ProxyClients::describe(ParcelWriter& parcel) const {
  for (const Client& client : clients_)
    parcel.add(Record::kProxyCaller, client.port, parcel.enclose(client.watch.fd().get()), client.remote,
               client.said);
}

void ProxyClients::resume(Inheritance& inheritance) {
  for (const Record& record : inheritance.records()) {
    if (record.kind != Record::kProxyCaller) continue;
    Endpoint port;
    uint32_t socket = 0;
    Endpoint remote;
    std::string said;
    record.read(port, socket, remote, said);
    add(port, inheritance.take(socket), remote, std::move(said));
  }
}

}  // namespace shortpipe::relay
