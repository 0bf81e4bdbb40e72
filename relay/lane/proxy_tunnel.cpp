#include "relay/lane/proxy_tunnel.hpp"

#include <fmt/core.h>
#include <sodium.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "config/files.hpp"
#include "runtime/http_head.hpp"

namespace shortpipe::relay {
namespace {

// The proxy resolves the neighbour's name and dials it meanwhile.
constexpr Duration kPatience = 10s;

std::string password_for(const config::HttpProxy& proxy) {
  if (const char* path = std::getenv("SHORTPIPE_PROXY_PASSWORD_FILE")) {
    const std::string text = config::read_file(path, 1_KiB, "a password file");
    return text.substr(0, text.find_first_of("\r\n"));
  }
  if (const char* password = std::getenv("SHORTPIPE_PROXY_PASSWORD")) return password;
  throw InputError(
      fmt::format("the proxy {} has a user, so set SHORTPIPE_PROXY_PASSWORD or SHORTPIPE_PROXY_PASSWORD_FILE",
                  to_string(proxy.address)));
}

std::string to_base64(const std::string& text) {
  std::string coded(sodium_base64_encoded_len(text.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  return sodium_bin2base64(coded.data(), coded.size(), reinterpret_cast<const uint8_t*>(text.data()),
                           text.size(), sodium_base64_VARIANT_ORIGINAL);
}

std::string explain(unsigned status) {
  if (status == 407) return "it wants a user and a password, or other ones (407)";
  if (status == 403) return "it forbids that host or port (403); many allow only port 443";
  return fmt::format("it answers {}", status);
}

}  // namespace

ProxyWay::ProxyWay(const config::HttpProxy& given, const HostPort& neighbour)
    : proxy(given.address),
      request(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", to_string(neighbour))) {
  if (!given.user.empty())
    request +=
        fmt::format("Proxy-Authorization: Basic {}\r\n", to_base64(given.user + ':' + password_for(given)));
  request += "\r\n";
}

ProxyTunnel::ProxyTunnel(Loop& loop, const ProxyWay& way, Connector::Result connected, Connector::Done done)
    : result_(std::move(connected)),
      done_(std::move(done)),
      watch_(loop, std::move(result_.socket)),
      timeout_(loop) {
  // It fits in a new socket, and a failure shows at the read.
  send(watch_.fd().get(), way.request.data(), way.request.size(), MSG_NOSIGNAL);
  watch_.wait(Watch::kReadable, [this] { read_answer(); });
  timeout_.start(kPatience, [this] { finish("it does not answer"); });
}

// The neighbour speaks only after this node has, so nothing of its own can follow the answer.
void ProxyTunnel::read_answer() {
  std::array<char, HttpHead::kLongest> piece{};
  const ssize_t size = recv(watch_.fd().get(), piece.data(), piece.size(), 0);
  if (size == 0 || (size < 0 && errno != EAGAIN)) return finish("it closed the connection");
  answer_.append(piece.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
  const HttpHead head = HttpHead::of_response(answer_);
  if (head.state == HttpHead::State::kIncomplete)
    return watch_.wait(Watch::kReadable, [this] { read_answer(); });
  if (head.state != HttpHead::State::kWhole) return finish("it does not speak HTTP");
  finish(head.status / 100 == 2 ? "" : explain(head.status));
}

void ProxyTunnel::finish(const std::string& failure) {
  timeout_.cancel();
  os::Fd socket = watch_.release();
  std::exchange(done_, nullptr)({.socket = failure.empty() ? std::move(socket) : os::Fd(),
                                 .error = failure.empty() ? 0 : EPROTO,
                                 .why = failure,
                                 .address = result_.address,
                                 .from_memory = result_.from_memory});
}

}  // namespace shortpipe::relay
