#include "relay/connector.hpp"

#include <cstring>

#include "os/socket.hpp"

namespace shortpipe::relay {

Connector::Connector(Loop& loop, const HostPort& target, Duration patience, Prepare prepare, Done done)
    : loop_(loop),
      patience_(patience),
      prepare_(std::move(prepare)),
      done_(std::move(done)),
      timeout_(loop),
      lookup_(loop, target.host,
              [this, port = target.port](const std::vector<IpAddress>& found, const std::string& error) {
                for (const IpAddress& address : found) untried_.insert(untried_.begin(), {address, port});
                try_next(EHOSTUNREACH, error);
              }) {}

void Connector::try_next(int error, std::string why) {
  attempt_.reset();
  timeout_.cancel();
  while (!untried_.empty()) {
    const Endpoint remote = untried_.back();
    untried_.pop_back();
    os::Fd socket = os::tcp_socket(remote.address.family);
    if (socket && prepare_(socket) && os::start_connecting(socket, remote)) {
      attempt_.emplace(loop_, std::move(socket)).wait(Watch::kWritable, [this] { on_answer(); });
      timeout_.start(patience_,
                     [this] { try_next(ETIMEDOUT, "no answer: the host is down, or the port is blocked"); });
      return;
    }
    error = errno;
    why = std::strerror(error);
  }
  std::exchange(done_, nullptr)({.error = error, .why = std::move(why)});
}

void Connector::on_answer() {
  const int error = os::take_error(attempt_->fd());
  if (error != 0 && !failed_after_connecting(error)) return try_next(error, std::strerror(error));
  timeout_.cancel();
  std::exchange(done_, nullptr)({.socket = attempt_->release(), .error = error});
}

}  // namespace shortpipe::relay
