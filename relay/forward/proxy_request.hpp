#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tunnel/wire/messages.hpp"

// What a proxy's client says, in SOCKS5 (RFC 1928) or as HTTP's CONNECT, and what it is told. Its first byte
// tells the two apart.
namespace shortpipe::relay {

enum class Dialect : uint8_t { kSocks, kHttp };

struct ProxyRequest {
  enum class State : uint8_t { kIncomplete, kWhole, kRefused };

  // `said` is all that the client has sent.
  static ProxyRequest parse(std::string_view said);

  State state{};
  Dialect dialect{};
  std::string answer;  // all that it is owed so far. It only ever grows
  size_t size = 0;     // of a whole request. What follows is for the target
  HostPort target;
};

// Once the exit has connected, or has failed to.
std::string proxy_answer(Dialect dialect, std::optional<tunnel::Cause> failure);

}  // namespace shortpipe::relay
