#include "relay/control/socket.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "os/socket.hpp"

namespace shortpipe::relay {
namespace {

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    throw InputError(
        fmt::format("--socket: '{}' must have 1 to {} bytes", path, sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

os::Fd unix_socket(int flags) {
  return os::Fd(os::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "open a Unix socket"));
}

bool connect_to(const os::Fd& socket, const sockaddr_un& address) {
  return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// In /tmp, someone else may have made the folder first.
void make_private_folder(const std::filesystem::path& folder) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) os::throw_errno("create " + folder.string());
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    throw std::runtime_error(folder.string() + " is not this user's folder; pass --socket");
  }
}

os::Fd send_request(const std::string& path, const std::string& request) {
  os::Fd socket = unix_socket(0);
  os::set_option(socket, SOL_SOCKET, SO_RCVTIMEO, timeval{.tv_sec = 10});
  if (!connect_to(socket, address_of(path)))
    os::throw_errno("no daemon answers on " + path + " (see --socket)");
  const std::string line = request + '\n';
  os::checked(send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL), "ask the daemon");
  return socket;
}

bool read_more(const os::Fd& socket, std::string& text) {
  std::array<char, 65536> buffer{};
  ssize_t size = 0;
  // With a time-out set, Ctrl-Z and `fg` interrupt a read.
  do {
    size = read(socket.get(), buffer.data(), buffer.size());
  } while (size < 0 && errno == EINTR);
  text.append(buffer.data(), static_cast<size_t>(os::checked(size, "read the daemon's answer")));
  return size > 0;
}

}  // namespace

std::string default_socket_path() {
  // Not $XDG_RUNTIME_DIR: a service and its user's shell would disagree on it.
  return geteuid() == 0 ? "/run/shortpipe/control.sock"
                        : fmt::format("/tmp/shortpipe-{}/control.sock", geteuid());
}

os::Fd listen_for_control(const std::string& path) {
  const sockaddr_un address = address_of(path);
  if (path == default_socket_path()) make_private_folder(std::filesystem::path(path).parent_path());
  if (std::filesystem::is_socket(path)) {
    if (connect_to(unix_socket(SOCK_NONBLOCK), address) || errno != ECONNREFUSED) {
      throw std::runtime_error("another daemon is using " + path + "; pass --socket");
    }
    std::filesystem::remove(path);
  }
  os::Fd socket = unix_socket(SOCK_NONBLOCK);
  fchmod(socket.get(), 0600);
  if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    os::throw_errno("listen on " + path);
  }
  return socket;
}

std::string ask_daemon(const std::string& path, const std::string& request) {
  const os::Fd socket = send_request(path, request);
  std::string answer;
  while (read_more(socket, answer)) {
  }
  return answer;
}

void follow_daemon(const std::string& path, const std::string& request,
                   const std::function<void(std::string_view line)>& take) {
  const os::Fd socket = send_request(path, request);
  std::string text;
  while (read_more(socket, text)) {
    for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n')) {
      take(std::string_view(text).substr(0, end));
      text.erase(0, end + 1);
    }
  }
  if (!text.empty()) take(text);
}

}  // namespace shortpipe::relay
