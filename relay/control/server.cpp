#include "relay/control/server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "relay/control/socket.hpp"

namespace shortpipe::relay {

constexpr size_t kMaxClients = 64;
constexpr size_t kMaxRequest = 256;
constexpr Duration kClientLimit = 10s;

ControlServer::ControlServer(Loop& loop, std::string path, Answer answer)
    : path_(std::move(path)),
      answer_(std::move(answer)),
      listener_(loop, listen_for_control(path_), [this, &loop](os::Fd socket, const Endpoint&) {
        if (clients_.size() >= kMaxClients) return;
        const auto client = clients_.emplace(clients_.end(), loop, std::move(socket));
        client->deadline.start(kClientLimit, [this, client] { clients_.erase(client); });
        read(client);
      }) {}

ControlServer::~ControlServer() { unlink(path_.c_str()); }

void ControlServer::read(Place client) {
  std::array<char, kMaxRequest> buffer{};
  const ssize_t size = recv(client->watch.fd().get(), buffer.data(), buffer.size() - client->text.size(), 0);
  if (size == 0 || (size < 0 && errno != EAGAIN)) {
    clients_.erase(client);
    return;
  }
  if (size > 0) client->text.append(buffer.data(), static_cast<size_t>(size));
  const size_t end = client->text.find('\n');
  if (end == std::string::npos) return client->watch.wait(Watch::kReadable, [this, client] { read(client); });
  client->text = answer_(std::string_view(client->text).substr(0, end));
  write(client);
}

void ControlServer::write(Place client) {
  const std::string_view rest = std::string_view(client->text).substr(client->written);
  const ssize_t size = send(client->watch.fd().get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (size == std::ssize(rest) || (size < 0 && errno != EAGAIN)) {
    clients_.erase(client);
    return;
  }
  client->written += static_cast<size_t>(std::max<ssize_t>(size, 0));
  client->watch.wait(Watch::kWritable, [this, client] { write(client); });
}

}  // namespace shortpipe::relay
