#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "config/limits.hpp"
#include "config/load.hpp"

namespace shortpipe::config {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string errors_in(const std::string& text, Purpose purpose = Purpose::kLab) {
  try {
    parse_network(text, "n.yaml", purpose);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

// The chain a-b-c, and d on its own. Each helper puts its argument into one part of that file.
std::string file(std::string_view node, std::string_view segment, std::string_view rest) {
  return fmt::format(
      "nodes:\n  a: {{address: a.example, ip: 10.9.0.1, subnets: 10.1.0.0/16}}\n  b: {{{}}}\n  c:\n  d:\n"
      "segments:\n  - {{between: [a, b], {}}}\n  - between: [b, c]\n{}\n",
      node, segment, rest);
}
std::string node(std::string_view keys) { return file(keys, "", ""); }
std::string segment(std::string_view keys) { return file("", keys, ""); }
std::string with(std::string_view rest) { return file("", "", rest); }
std::string match(std::string_view keys) {
  return with(fmt::format("rules: {{match: {{{}}}, mode: tunnel}}", keys));
}
std::string forwards(std::string_view first, std::string_view second = "name: g, listen: '[::1]:2'") {
  return with(
      fmt::format("x-f: &f {{name: f, entry: a, exit: c, listen: ':1', to: 'h:1'}}\n"
                  "forwards: [{{<<: *f, {}}}, {{<<: *f, {}}}]",
                  first, second));
}

std::string repeated(std::string_view pattern, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

// Each file has one mistake, and must get exactly one error.
void expect_errors(std::initializer_list<std::pair<std::string, const char*>> cases) {
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(errors_in(text), testing::AllOf(HasSubstr(message), Not(HasSubstr("\n"))))
        << text.substr(0, 500);
  }
}

TEST(ConfigErrors, AllComeAtOnceInOrderWithTheirPlace) {
  EXPECT_EQ(errors_in("segments:\n"
                      "  - between: [virginia, tokyo]\n"
                      "    congestoin: bbr\n"
                      "    lanes:\n"
                      "\n"
                      "    lab: {rtt: 50}\n"
                      "chains: [[virginia, tokio]]\n"
                      "nodes:\n"
                      "  virginia: {memory: 1MiB}\n"
                      "  tokyo:\n"),
            "n.yaml:3:5: unknown key 'congestoin' in segment virginia-tokyo; did you mean 'congestion'?\n"
            "n.yaml:4:5: lanes: the value is missing\n"
            "n.yaml:6:16: rtt: '50' has no unit; write 50ms or 50s\n"
            "n.yaml:7:21: chains: unknown node 'tokio'; did you mean 'tokyo'?\n"
            "n.yaml:9:22: memory: 1 MiB is out of range; give 16 MiB to 1 TiB");
}

TEST(ConfigErrors, InTheYaml) {
  expect_errors({{"", "n.yaml:1:1: expected a network file"},
                 {"nodes: {a: }", "the file needs 'segments'"},
                 {"segments: [between: [a, b]]", "the file needs 'nodes'"},
                 {with("version: 2\nfuture: true"), "only version 1"},
                 {with("nodes: {}"), "9:1: repeated key 'nodes', first on line 1"},
                 {with("---\nrules: []"), "second YAML document"},
                 {"nodes:\n  a:\n    listen: [::]:7443\n", "put an IPv6 address in quotes"},
                 {"nodes:\n\ta:\n\t\tip: 10.0.0.1\n", "not tabs"},
                 {with("x-note: 'open\nrules: {match: {}, mode: reject}"), "9:9: this quote is never closed"},
                 {"nodes: [a", "n.yaml:1:1: not valid YAML"},
                 {"```yaml\n" + with("```"), "Markdown fence"},
                 {"x-a: &a\n  b: c\nx-b:\u00a0&b\n  c: d\n", "no-break spaces"},
                 {"version:\u00a0 1  # comment\n\nnodes: {}\n", "1:9: YAML does not take this for a space"},
                 {node("\u00a0ip: 10.9.0.2"), "no-break spaces"},
                 {with("x-a: *nowhere"), "not valid YAML"},
                 {with("x-a: &a [*a]"), "inside the value that it names"},
                 {with("x-a: !include other.yaml"), "tags"},
                 {node("<<: 5"), "merges only maps"},
                 {node("x-note: 5"), "unknown key 'x-note'"},
                 {node("memory:1G"), "space after the colon"},
                 {segment("lab: {loss: 0,5%}"), "write decimals with a point"},
                 {node(R"("\e[2J\n": 1)"), "unknown key '\\x1b[2J'"}});
}

TEST(ConfigErrors, InNodes) {
  expect_errors(
      {{"nodes: {a: , A: }\nsegments: []", "repeated node 'A'"},
       {"nodes: {../a: }\nsegments: []", "not a valid name"},
       {"nodes: {" + std::string(kMaxNameLength + 1, 'a') + ": }\nsegments: []", "not a valid name"},
       {node("public_key: KEY"), "not a public key"},
       {node("address: 10.0.0.256"), "neither a host name nor an IP address"},
       {node("address: 'b.example:65536'"), "not a port"},
       {node("address: 'tcp://b.example'"), "leave out any scheme"},
       {node("address: 0.0.0.0"), "cannot be dialled"},
       {node("address: 'fd00::1:7443'"), "may end in a port or not"},
       {node("address: [fd00::1]"), "put the address in quotes"},
       {node("listen: b.example"), "has no IP address"},
       {node("subnets: 10.1.0.0/16"), "10.1.0.0/16 of b is also a subnet of a (line 2)"},
       {node("subnets: [10.2.0.0/16, 10.2.0.0/16]"), "is already a subnet of b"},
       {node("subnets: 10.2.0.1/24"), "write 10.2.0.0/24"},
       {node("subnets: '::/0'"), "default route"},
       {node("subnets: 10.9.0.1/32"), "10.9.0.1 is a subnet of b"},
       {node("ip: 10.9.0.1"), "already the ip of a"},
       {node("ip: [10.9.0.2, 10.9.0.3]"), "at most one IPv4"},
       {node("ip: 10.9.0.2/24"), "write 10.9.0.2"},
       {node("ip: 127.0.0.1"), "other hosts can reach"},
       {node("masquerade: maybe"), "neither true nor false"}});
}

TEST(ConfigErrors, InSegments) {
  expect_errors({{with("  - between: [b, a]"), "second segment"},
                 {with("  - between: [d, d]"), "two different nodes"},
                 {with("  - between: [a, c, d]"), "exactly two nodes"},
                 {with("  - [a, c]"), "`- between: [A, B]`"},
                 {with("  - between: [a, e]\nchains: [a, d]"), "unknown node 'e'"},
                 {segment("lanes: -1"), "from 1 to 32"},
                 {segment("lanes: 0"), "from 1 to 32"},
                 {segment("lanes: 33"), "from 1 to 32"},
                 {segment("buffer: 63KiB"), "give 64 KiB to 512 MiB"},
                 {segment("buffer: 513MiB"), "give 64 KiB to 512 MiB"},
                 {segment("congestion: 'bbr cubic'"), "not the name of an algorithm"},
                 {segment("sent_by: {c: {buffer: 1M}}"), "c is not an end of this segment"},
                 {segment("sent_by: {a: , A: }"), "repeated node"},
                 {segment("lab: {rate: 0mbit}"), "out of range"},
                 {segment("lab: {loss: 100%}"), "less than 100%"},
                 {segment("lab: {burst: 0.5}"), "out of range"}});
}

TEST(ConfigErrors, InALabLink) {
  const auto lab = [](std::string_view keys) { return segment(fmt::format("lab: {{{}}}", keys)); };
  expect_errors({{lab("rate: 1mbit, schedule: {rate: 2mbit, for: 1s}"), "leave out 'rate'"},
                 {lab("schedule: []"), "is empty"},
                 {lab("schedule: [10mbit]"), "write each step as"},
                 {lab("schedule: [{rate: 2mbit}]"), "needs 'for'"},
                 {lab("schedule: [{rate: 2mbit, for: 0s}]"), "n.yaml:7:59: for: "},
                 {lab("jitter: 11s"), "out of range"},
                 {lab("reorder: 1%"), "write off, or {share"},
                 {lab("reorder: {share: 101%, delay: 5ms}"), "share: "},
                 {lab("outage: {every: 1s, for: 600ms}"), "at most half"},
                 {lab("outage: {every: 1s, for: 50ms, packets: keep}"), "neither drop nor hold"},
                 {lab("policer: {rate: 1mbit}"), "needs 'burst'"},
                 {lab("policer: {rate: 1mbit, burst: 100}"), "out of range"},
                 {lab("udp: off"), "write open, blocked"},
                 {lab("ipv6: 6"), "neither true nor false"},
                 {lab("sent_by: {c: {rate: 1mbit}}"), "c is not an end of this segment"},
                 {lab("sent_by: {a: {rtt: 1ms}}"), "unknown key 'rtt' in the lab's sent_by 'a'"}});
}

TEST(ConfigErrors, InChainsAndRules) {
  expect_errors({{with("chains: [[a, c]]"), "no segment joins a and c"},
                 {with("chains: [[a, b, A]]"), "passes a twice"},
                 {with("chains: [[a]]"), "2 to 32 nodes"},
                 {with("chains: [[" + repeated("a, ", kMaxChainNodes + 1) + "]]"), "2 to 32 nodes"},
                 {with("rules: [{match: , mode: reject}]"), "write `match: {}`"},
                 {with("rules: [{mode: reject}]"), "needs 'match'"},
                 {with("rules: [{match: {}}]"), "sets nothing"},
                 {with("rules: [{match: {}, mode: tunel}]"), "did you mean 'tunnel'?"},
                 {match("port: []"), "is empty"},
                 {match("port: 90-80"), "write 80-90"},
                 {match("source_port: -1"), "not a port"},
                 {match("dscp: 64"), "from 0 to 63"},
                 {match("protocol: icmp, port: 80"), "could never match"}});
}

TEST(ConfigErrors, InForwards) {
  EXPECT_EQ(errors_in(forwards("listen: '0.0.0.0:2'")), "");
  expect_errors({{forwards("name: G"), "already named"},
                 {forwards("exit: a"), "also the entry"},
                 {forwards("exit: d"), "no segments lead from a to d"},
                 {forwards("chain: [a, b]"), "must lead from the entry, a, to the exit, c"},
                 {forwards("listen: '127.0.0.1:7443'"), "where a listens for other nodes"},
                 {forwards("listen: ':2'"), "clashes with [::]:2 of forward 'f'"},
                 {forwards("listen: '127.0.0.1:3'", "name: g, listen: '0.0.0.0:3'"), "clashes"},
                 {forwards("listen: 5432"), "write 127.0.0.1:5432 for this host alone"},
                 {forwards("to: db.internal"), "has no port"},
                 {forwards("allow: []"), "is empty"},
                 {forwards("allow: "), "is empty"}});
}

TEST(ConfigErrors, InSettingsOfEdges) {
  expect_errors({{node("internet: true"), "needs a TUN device"},
                 {node("when_down: block"), "needs a TUN device"},
                 {node("when_down: blok"), "did you mean 'block'"},
                 {node("ip: 10.9.9.9, internet_via: a"), "a is not an exit"},
                 {node("ip: 10.9.9.9, internet_via: nowhere"), "unknown node"},
                 {node("ip: 10.9.9.9, internet: true, internet_via: a"), "leaves right there"},
                 {node("listen: '[::]:80', http: '127.0.0.1:80'"), "clashes"},
                 {node("http: 9743"), "write 127.0.0.1:9743"}});
}

TEST(ConfigErrors, InUplinks) {
  const std::string second = "  - {between: [a, b], name: lte}\n";
  expect_errors({{segment("name: A"), "is the name of a node"},
                 {with(second + "  - {between: [a, b], name: LTE}"), "already named"},
                 {segment("interface: eth1"), "say whose it is"},
                 {with("  - {between: [a, b], name: x, interface: {a: 'eth 1'}}"),
                  "not the name of a network interface"},
                 {with("  - {between: [a, b], name: x, address: {d: h}}"), "d is not an end"},
                 {with(second + "chains: [lte, a, b]"), "put it between its two nodes"},
                 {with(second + "chains: [a, lte, d]"), "lte joins a and b, not a and d"}});
}

TEST(ConfigErrors, RatesAndClasses) {
  const std::string guarantees = "classes: {x: {min: 6mbit}, y: {min: 50%}}";
  expect_errors(
      {{segment("rate: 500"), "no unit"},
       {segment("rate: 1kbit"), "out of range"},
       {file("", "rate: 10mbit", guarantees), "add up to 11 Mbit/s, which is more than 10 Mbit/s"},
       {file("", "rate: 1gbit, sent_by: {b: {rate: 10mbit}}", guarantees), "add up to 11 Mbit/s"},
       {with("classes: {x: {min: 60%}, y: {min: 50%}}"), "add up to 110%"},
       {with("classes: {x: {min: 2mbit, max: 1mbit}}"), "more than this class's 'max'"},
       {file("", "rate: 10mbit", "classes: {x: {min: 6mbit, max: 50%}}"), "more than its 'max'"},
       {with("classes: {x: {max: 0%}}"), "mode: reject"},
       {with("classes: {x: {max: 120%}}"), "100%"},
       {with("classes: {x: {min: 10}}"), "no unit"},
       {with("classes: {x: {priority: 8}}"), "0 to 7"},
       {with("classes: {x: {}, X: {}}"), "already named"},
       {with("classes: {" + repeated("c{}: {{}}, ", kMaxClasses + 1) + "}"), "more than 64 classes"},
       {with("classes: {voice: {}}\nrules: {match: {}, class: voise}"), "did you mean 'voice'"},
       {forwards("class: voice"), "unknown class"}});
  EXPECT_EQ(errors_in(file("", "rate: 12mbit", guarantees)), "");
}

TEST(ConfigErrors, InTransports) {
  expect_errors({{segment("transport: quick, fec: auto"), "did you mean 'quic'?"},
                 {segment("congestion: Fixed"), "fixed needs a 'rate'"},
                 {segment("congestion: fixed, sent_by: {a: {rate: 1mbit}}"), "fixed needs a 'rate'"},
                 {segment("rate: 1mbit, sent_by: {a: {congestion: fixed, rate: off}}"), "needs a 'rate'"},
                 {segment("transport: quic, congestion: vegas"), "it has: bbr, cubic, reno, fixed"},
                 {segment("transport: tcp, fec: 10+3"), "add `transport: auto`"},
                 {segment("lanes: 2, sent_by: {a: {fec: 10+3}}"), "add `transport: auto`"},
                 {segment("transport: quic, fec: 10"), "such as 10+3"},
                 {segment("transport: quic, fec: on"), "such as 10+3"},
                 {segment("transport: quic, fec: 65+3"), "each from 1 to 64"},
                 {segment("transport: quic, fec: 10+0"), "each from 1 to 64"}});
  EXPECT_EQ(errors_in(segment("transport: TCP, fec: off")), "");
}

TEST(ConfigErrors, RunningNeedsKeysAndAddresses) {
  const std::string errors = errors_in(with(""), Purpose::kRun);
  EXPECT_THAT(errors, HasSubstr("4:3: node c needs 'public_key'"));
  EXPECT_THAT(errors, HasSubstr("neither b nor c has an 'address'"));
  EXPECT_THAT(errors, Not(HasSubstr("neither a nor b")));

  const std::string key = to_string(crypto::public_key_of(crypto::generate_key()));
  expect_errors(
      {{fmt::format(
            "nodes: {{a: {{public_key: {0}}}, b: {{public_key: {0}}}}}\nsegments: {{between: [a, b]}}", key),
        "b has the same key as a"}});
}

TEST(ConfigErrors, ANodeWithTooLongANameIsStillChecked) {
  const std::string name(kMaxNameLength + 10, 'n');
  EXPECT_THAT(errors_in("segments: []\nnodes: {" + name + ": {internet: true}}"),
              HasSubstr("needs a TUN device"));
}

TEST(ConfigErrors, AnEmptyNameInAChainIsMissing) {
  EXPECT_THAT(errors_in(with("chains: [[a, '', c]]")), HasSubstr("the value is missing"));
}

TEST(ConfigErrors, LimitsBoundTheWork) {
  expect_errors(
      {{with("#" + std::string(kMaxFileSize.count, ' ')), "larger than 1 MiB"},
       {with("x-a: " + std::string(kMaxNesting, '[') + std::string(kMaxNesting, ']')), "nested more than 32"},
       {with("x-0: &a0 [x]\n" + repeated("x-{1}: &a{1} [*a{0}, *a{0}]\n", 80)),
        "aliases expand to more than 4 MiB"},
       {"segments: []\nnodes:\n" + repeated("  n{0}:\n", kMaxNodes + 1), "the limit is 1000"},
       {match("port: [" + repeated("{1}, ", kMaxListEntries + 1) + "]"), "the limit is 1000"}});
  EXPECT_THAT(errors_in(with(repeated("key{0}: 1\n", 5000))), testing::EndsWith("stopped after 200 errors"));
  EXPECT_EQ(errors_in("nodes:\n  n0:\n" + repeated("  n{1}:\n", kMaxNodes - 1) + "segments:\n" +
                      repeated("  - between: [n{0}, n{1}]\n", kMaxNodes - 1)),
            "");
}

}  // namespace
}  // namespace shortpipe::config
