#include "relay/listener.hpp"

#include <fcntl.h>

#include "os/socket.hpp"
#include "relay/log.hpp"

namespace shortpipe::relay {

// The rest of the node gets a turn between batches.
constexpr int kBatch = 64;

static os::Fd open_spare() { return os::Fd(open("/dev/null", O_RDONLY | O_CLOEXEC)); }

Listener::Listener(Loop& loop, os::Fd listening, Accepted accepted)
    : watch_(loop, std::move(listening)), accepted_(std::move(accepted)), spare_(open_spare()) {
  watch_.wait(Watch::kReadable, [this] { accept_some(); });
}

void Listener::accept_some() {
  for (int count = 0; count < kBatch; ++count) {
    Endpoint remote;
    if (os::Fd socket = os::accept_from(watch_.fd(), remote)) {
      try {
        accepted_(std::move(socket), remote);
      } catch (const std::exception& error) {
        log::warn("refused {}: {}", to_string(remote), error.what());
      }
    } else if (errno == EMFILE || errno == ENFILE) {
      refuse_one();
    } else if (errno == EAGAIN) {
      break;
    }
  }
  watch_.wait(Watch::kReadable, [this] { accept_some(); });
}

void Listener::refuse_one() {
  spare_ = os::Fd();
  Endpoint remote;
  if (const os::Fd socket = os::accept_from(watch_.fd(), remote)) {
    os::set_reset_on_close(socket, true);
    log::debug("refused {}: out of file descriptors", to_string(remote));
  }
  spare_ = open_spare();
}

}  // namespace shortpipe::relay
