#include "relay/forward/proxy_request.hpp"

#include "config/values.hpp"
#include "runtime/http_head.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace shortpipe {

// The first byte picks a start that is hard to find by chance, and the second where the bytes are cut.
void fuzz(ByteView input) {
  using relay::ProxyRequest;
  using namespace std::string_literals;
  if (input.size() < 2) return;
  const std::array starts{""s, "\5\1\0\5\1\0"s, "CONNECT "s, "CONNECT a:1 HTTP/1.1\r\n"s,
                          "HTTP/1.1 200 OK\r\n"s};
  const std::string said = starts.at(input[0] % starts.size()) + std::string(input.begin() + 2, input.end());
  require(HttpHead::of_response(said).size <= said.size(), "an answer lies within its bytes");

  const ProxyRequest whole = ProxyRequest::parse(said);
  const ProxyRequest part = ProxyRequest::parse(said.substr(0, input[1]));
  require(part.state != ProxyRequest::State::kIncomplete || whole.answer.starts_with(part.answer),
          "an answer only grows");
  require(
      part.state != ProxyRequest::State::kWhole || (whole.size == part.size && whole.target == part.target),
      "what follows a request does not change it");
  require(whole.state != ProxyRequest::State::kIncomplete || said.size() < HttpHead::kLongest,
          "a request has a limit");
  if (whole.state != ProxyRequest::State::kWhole) return;
  require(whole.size <= said.size(), "a request lies within its bytes");
  require(part.state != ProxyRequest::State::kIncomplete || whole.size > input[1],
          "a request ends at its last byte");
  require(config::parse_host_port(to_string(whole.target), {}) == whole.target, "the exit takes its target");
}

}  // namespace shortpipe
