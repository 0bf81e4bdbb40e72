#include "relay/forward/proxy_request.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "config/values.hpp"
#include "runtime/http_head.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::relay {
namespace {

using State = ProxyRequest::State;
using tunnel::Cause;

constexpr char kSocksVersion = 5;
constexpr char kNoAuthentication = 0;
constexpr char kNoMethodFits = '\xff';
constexpr uint8_t kConnect = 1;
enum AddressType : uint8_t { kIpv4 = 1, kName = 3, kIpv6 = 4 };
enum class SocksReply : char {
  kSucceeded,
  kFailed,
  kNotAllowed,
  kNetworkUnreachable,
  kHostUnreachable,
  kRefused,
  kExpired,
  kNoSuchCommand,
  kNoSuchAddressType,
};

// The exit's own address is no business of the client's, so it stays at zeros.
std::string socks_reply(SocksReply code) {
  return {kSocksVersion, static_cast<char>(code), 0, kIpv4, 0, 0, 0, 0, 0, 0};
}

std::string http_refusal(std::string_view status, std::string_view why, std::string_view headers = "") {
  return fmt::format(
      "HTTP/1.1 {}\r\n{}Connection: close\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\r\n{}\n",
      status, headers, why.size() + 1, why);
}

std::optional<HostPort> as_target(std::string_view text) {
  try {
    return config::parse_host_port(text, {});
  } catch (const InputError&) {
    return std::nullopt;
  }
}

ProxyRequest parse_socks(std::string_view said) {
  const size_t greeting_size = said.size() < 2 ? 2 : 2 + static_cast<uint8_t>(said[1]);
  if (said.size() < greeting_size) return {};
  if (said.substr(2, greeting_size - 2).find(kNoAuthentication) == std::string_view::npos)
    return {State::kRefused, Dialect::kSocks, {kSocksVersion, kNoMethodFits}};
  const std::string welcome{kSocksVersion, kNoAuthentication};
  const auto refuse = [&](SocksReply code) {
    return ProxyRequest{State::kRefused, Dialect::kSocks, welcome + socks_reply(code)};
  };

  tunnel::Reader read(
      ByteView(reinterpret_cast<const uint8_t*>(said.data()), said.size()).subspan(greeting_size));
  uint8_t version = 0;
  uint8_t command = 0;
  uint8_t reserved = 0;
  uint8_t type = 0;
  read(version, command, reserved, type);
  uint8_t size = type == kIpv4 ? 4 : 16;
  if (type == kName) read(size);
  if (!read.ok()) return {.answer = welcome};
  if (version != kSocksVersion) return refuse(SocksReply::kFailed);
  if (type != kIpv4 && type != kName && type != kIpv6) return refuse(SocksReply::kNoSuchAddressType);
  if (read.rest().size() < size + sizeof(uint16_t)) return {.answer = welcome};
  if (command != kConnect) return refuse(SocksReply::kNoSuchCommand);

  const ByteView host = read.rest().first(size);
  HostPort named{type == kName ? std::string(host.begin(), host.end())
                               : to_string(IpAddress::from_bytes(host))};
  tunnel::Reader rest(read.rest().subspan(size));
  rest(named.port);
  const std::optional<HostPort> target = as_target(to_string(named));
  if (!target) return refuse(SocksReply::kHostUnreachable);
  return {State::kWhole, Dialect::kSocks, welcome, said.size() - rest.rest().size(), *target};
}

ProxyRequest parse_http(std::string_view said) {
  const auto refuse = [](const auto&... words) {
    return ProxyRequest{State::kRefused, Dialect::kHttp, http_refusal(words...)};
  };
  const HttpHead head = HttpHead::of_request(said);
  if (head.state == HttpHead::State::kIncomplete) return {.dialect = Dialect::kHttp};
  if (head.state == HttpHead::State::kTooLong)
    return refuse("431 Request Header Fields Too Large", "The request is too long.");
  if (head.state == HttpHead::State::kMalformed)
    return refuse("400 Bad Request", "This is neither SOCKS5 nor HTTP.");
  if (head.method != "CONNECT")
    return refuse("405 Method Not Allowed", "This proxy takes CONNECT, and SOCKS5 on the same port.",
                  "Allow: CONNECT\r\n");
  const std::optional<HostPort> target = as_target(head.target);
  if (!target) return refuse("400 Bad Request", "The target is not HOST:PORT.");
  return {State::kWhole, Dialect::kHttp, "", head.size, *target};
}

}  // namespace

ProxyRequest ProxyRequest::parse(std::string_view said) {
  if (said.empty()) return {};
  // SOCKS4 has no way to say that it is not spoken, other than its plain refusal.
  if (said[0] == 4) return {State::kRefused, Dialect::kSocks, {0, 91, 0, 0, 0, 0, 0, 0}};
  return said[0] == kSocksVersion ? parse_socks(said) : parse_http(said);
}

std::string proxy_answer(Dialect dialect, std::optional<Cause> failure) {
  const auto say = [&](SocksReply code, std::string_view status, std::string_view why) {
    return dialect == Dialect::kSocks ? socks_reply(code) : http_refusal(status, why);
  };
  if (!failure)
    return dialect == Dialect::kSocks ? socks_reply(SocksReply::kSucceeded) : "HTTP/1.1 200 OK\r\n\r\n";
  switch (*failure) {
    case Cause::kProhibited:
      return say(SocksReply::kNotAllowed, "403 Forbidden",
                 "The exit's network file does not allow this target.");
    case Cause::kRefused:
      return say(SocksReply::kRefused, "502 Bad Gateway", "The target refused the connection.");
    case Cause::kHostUnreachable:
      return say(SocksReply::kHostUnreachable, "502 Bad Gateway",
                 "The target's name does not resolve, or its host is down.");
    case Cause::kNetworkUnreachable:
      return say(SocksReply::kNetworkUnreachable, "502 Bad Gateway",
                 "There is no path to the exit, or from there to the target.");
    case Cause::kTimedOut:
      return say(SocksReply::kExpired, "504 Gateway Timeout", "The target did not answer.");
    default:
      return say(SocksReply::kFailed, "503 Service Unavailable", "A node is overloaded, or is stopping.");
  }
}

}  // namespace shortpipe::relay
