#include "relay/forward/proxy_request.hpp"

#include <gmock/gmock.h>

namespace shortpipe::relay {
namespace {

using namespace std::string_literals;
using State = ProxyRequest::State;

TEST(ProxyRequest, ItIsWholeAtItsLastByteAndNoSooner) {
  for (const auto& [said, target] : std::initializer_list<std::pair<std::string, const char*>>{
           {"\5\1\0\5\1\0\1\12\3\0\2\1\273"s, "10.3.0.2:443"},
           {"\5\2\2\0\5\1\0\3\4db.x\0\26"s, "db.x:22"},
           {"\5\1\0\5\1\0\4\375"s + std::string(14, 0) + "\1\0\120"s, "[fd00::1]:80"},
           {"CONNECT [fd00::1]:80 HTTP/1.0\r\n\r\n", "[fd00::1]:80"},
           {"CONNECT db.x:22 HTTP/1.1\r\nHost: db.x:22\r\nContent-Length: 5\r\n\r\n", "db.x:22"}}) {
    for (size_t size = 0; size < said.size(); ++size)
      EXPECT_EQ(ProxyRequest::parse(said.substr(0, size)).state, State::kIncomplete) << target << ' ' << size;
    const ProxyRequest request = ProxyRequest::parse(said + "early");
    EXPECT_EQ(request.state, State::kWhole) << target;
    EXPECT_EQ(request.size, said.size());
    EXPECT_EQ(to_string(request.target), target);
  }
}

TEST(ProxyRequest, ARefusalHasTheProtocolsOwnCode) {
  for (const auto& [said, answer] : std::initializer_list<std::pair<std::string, std::string>>{
           {"\5\1\2"s, "\5\377"s},
           {"\5\1\0\5\3\0\1\0\0\0\0\0\0"s, "\5\0\5\7"s},
           {"\5\1\0\5\1\0\11"s, "\5\0\5\10"s},
           {"\5\1\0\5\1\0\3\3a\0b\0\26"s, "\5\0\5\4"s},
           {"\4\1\0\26"s, "\0\133"s},
           {"GET http://x/ HTTP/1.1\r\n\r\n", "HTTP/1.1 405"},
           {"CONNECT x HTTP/1.1\r\n\r\n", "HTTP/1.1 400"},
           {"\26\3\1\r\n\r\n", "HTTP/1.1 400"},
           {"CONNECT x:1 HTTP/1.1\r\nX: " + std::string(9000, 'x'), "HTTP/1.1 431"}}) {
    const ProxyRequest request = ProxyRequest::parse(said);
    EXPECT_EQ(request.state, State::kRefused) << answer;
    EXPECT_THAT(request.answer, testing::StartsWith(answer));
  }
}

}  // namespace
}  // namespace shortpipe::relay
