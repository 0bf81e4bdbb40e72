#include "tools/control/socket.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>

#include "base/error.hpp"
#include "os/socket.hpp"

namespace shortpipe::tools {
namespace {

constexpr std::string_view kUserFolder = "/tmp/shortpipe-";
// Over twice what `flows` gives for a full edge.
constexpr size_t kLargestAnswer = 256 << 20;

std::string socket_of_user(uid_t user) { return fmt::format("{}{}/control.sock", kUserFolder, user); }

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

// In /tmp, a folder may be someone else's, and its owner may swap the socket for a link at any moment.
void check_listener(const os::Fd& socket, const std::string& path) {
  const std::optional<uid_t> user = user_of_socket(path);
  if (!user) return;
  ucred peer{};
  socklen_t size = sizeof peer;
  os::checked(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "ask who listens on " + path);
  if (peer.uid != *user)
    throw std::runtime_error(
        fmt::format("what listens on {} is run by user {}, not {}", path, peer.uid, *user));
}

os::Fd send_request(const std::string& path, const std::string& request) {
  os::Fd socket = unix_socket(0);
  // The one for sending also limits `connect`.
  for (const int timeout : {SO_RCVTIMEO, SO_SNDTIMEO})
    os::set_option(socket, SOL_SOCKET, timeout, timeval{.tv_sec = 10});
  if (!connect_to(socket, address_of(path))) {
    const int error = errno;
    const bool needs_root = geteuid() != 0 && (error == EACCES || path == default_socket_path());
    throw std::system_error(
        error, std::generic_category(),
        fmt::format("no daemon answers on {} ({}see --socket)", path,
                    needs_root ? "use sudo for a service or another user's daemon, or " : ""));
  }
  check_listener(socket, path);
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
  if (text.size() > kLargestAnswer) throw std::runtime_error("the daemon's answer is too long");
  return size > 0;
}

}  // namespace

std::string default_socket_path() {
  // Not $XDG_RUNTIME_DIR: a service and its user's shell would disagree on it.
  return geteuid() == 0 ? "/run/shortpipe/control.sock" : socket_of_user(geteuid());
}

std::optional<uid_t> user_of_socket(const std::string& path) {
  if (!path.starts_with(kUserFolder)) return std::nullopt;
  uid_t user = 0;
  std::from_chars(path.data() + kUserFolder.size(), path.data() + path.size(), user);
  return user != 0 && path == socket_of_user(user) ? std::optional(user) : std::nullopt;
}

bool is_listened_on(const std::string& path) {
  const os::Fd socket = unix_socket(SOCK_NONBLOCK);
  return connect_to(socket, address_of(path)) || errno == EAGAIN;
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

os::Fd connect_if_running(const std::string& path) {
  os::Fd socket = unix_socket(SOCK_NONBLOCK);
  if (!connect_to(socket, address_of(path))) {
    if (errno == ENOENT || errno == ECONNREFUSED) return {};
    os::throw_errno("reach the daemon on " + path);
  }
  // Its state and descriptors are taken on trust, so it must be no less trusted than this process.
  ucred peer{};
  socklen_t size = sizeof peer;
  os::checked(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "ask who listens on " + path);
  if (peer.uid != geteuid() && peer.uid != 0)
    throw std::runtime_error(
        fmt::format("the daemon on {} is run by user {}; take over as that user, or use `shortpipe upgrade`",
                    path, peer.uid));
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
  for (size_t searched = 0; read_more(socket, text); searched = text.size()) {
    for (size_t end = text.find('\n', searched); end != std::string::npos; end = text.find('\n')) {
      take(std::string_view(text).substr(0, end));
      text.erase(0, end + 1);
    }
  }
  if (!text.empty()) take(text);
}

}  // namespace shortpipe::tools
