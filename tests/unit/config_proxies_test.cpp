#include <gmock/gmock.h>

#include "base/error.hpp"
#include "config/load.hpp"

namespace shortpipe::config {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Network parse(const std::string& more, const std::string& segment = "", const std::string& hub = "") {
  const Network network = parse_network("nodes: {a: {address: a.example, " + hub +
                                            "}, z: {address: z.example}}\nsegments: [{between: [a, z], " +
                                            segment + "}]\n" + more,
                                        "n.yaml", Purpose::kLab);
  EXPECT_EQ(parse_network(to_yaml(network), "n.yaml", Purpose::kLab), network);
  return network;
}

std::string proxy(const std::string& keys) {
  return "proxies: [{name: desk, entry: z, exit: a, " + keys + "}]\n";
}
std::string forward(const std::string& keys) {
  return "forwards: [{name: f, entry: z, exit: a, listen: 127.0.0.1:53, " + keys + "}]\n";
}

void expect_refusal(const std::function<void()>& read, const char* cause) {
  EXPECT_THAT(read, ThrowsMessage<InputError>(AllOf(HasSubstr(cause), Not(HasSubstr("secret")))));
}

TEST(ConfigProxies, AProxyNamesWhatItsExitMayDial) {
  const Forward desk =
      parse(proxy("listen: localhost:1080, to: [10.0.0.0/8, Internet], paths: bond")).forwards.at(0);
  EXPECT_EQ(desk.kind, Forward::Kind::kProxy);
  EXPECT_EQ(desk.reaches, std::vector{*Prefix::parse("10.0.0.0/8")});
  EXPECT_TRUE(desk.reaches_internet);
  expect_refusal([] { parse(proxy("listen: 127.0.0.1:1080")); }, "'to'");
  expect_refusal([] { parse(proxy("listen: 127.0.0.1:1080, to: example.net")); },
                 "not an address or a prefix");
}

TEST(ConfigProxies, AnOpenProxyIsRefused) {
  for (const char* keys : {"listen: 0.0.0.0:1080", "listen: 10.1.0.1:1080, allow: [10.1.0.0/24, '::/0']"})
    expect_refusal([&] { parse(proxy(std::string("to: internet, ") + keys)); }, "an open proxy");
  for (const char* keys : {"listen: '[::1]:1080'", "listen: 0.0.0.0:1080, allow: 10.1.0.0/24"})
    EXPECT_EQ(parse(proxy(std::string("to: internet, ") + keys)).forwards.size(), 1);
}

TEST(ConfigProxies, OnlyListenersOfOneProtocolClash) {
  const std::string desk = proxy("listen: 127.0.0.1:53, to: internet");
  EXPECT_EQ(parse(forward("to: [x:1, y:2], protocol: UDP") + desk).forwards.at(0).to.size(), 2);
  expect_refusal([&] { parse(forward("to: x:1") + desk); }, "clashes with 127.0.0.1:53 of forward 'f'");
  expect_refusal([] { parse("", "", "listen: ['[::]:443', 10.0.0.1:443]"); }, "clashes with [::]:443");
  EXPECT_EQ(parse("", "", "listen: ['[::]:443', '[::]']").nodes[0].listen.at(1).port, 7443);
}

TEST(ConfigProxies, TheProxyProtocolIsForTcp) {
  EXPECT_TRUE(parse(forward("to: x:1, proxy_protocol: V2")).forwards.at(0).sends_proxy_header);
  expect_refusal([] { parse(forward("to: x:1, proxy_protocol: v1")); }, "neither v2 nor off");
  expect_refusal([] { parse(forward("to: x:1, proxy_protocol: v2, protocol: udp")); }, "only for TCP");
}

TEST(ConfigProxies, TheNodeWithAProxyDialsOnTcp) {
  const Network network = parse("", R"(proxy: {z: 'HTTP://corp\me@proxy.example:3128/'})");
  const Segment& segment = network.segments.at(0);
  EXPECT_EQ(segment.proxy[1], (HttpProxy{{"proxy.example", 3128}, "corp\\me"}));
  EXPECT_EQ(network.dialler_of(segment), 1);
  EXPECT_EQ(segment.transport, Transport::kTcp);
  expect_refusal([] { parse("", "proxy: {z: 'http://me:secret@proxy.example:3128'}"); },
                 "SHORTPIPE_PROXY_PASSWORD");
  expect_refusal([] { parse("", "proxy: {z: 'socks5://me:secret@proxy.example:3128'}"); }, "password");
  expect_refusal([] { parse("", "proxy: {z: 'socks5://proxy.example:3128'}"); }, "not an HTTP proxy");
  expect_refusal([] { parse("", "proxy: {z: proxy.example:3128}, transport: quic"); }, "only TCP");
}

}  // namespace
}  // namespace shortpipe::config
