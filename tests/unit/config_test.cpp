#include <gmock/gmock.h>

#include <sstream>

#include "base/error.hpp"
#include "config/files.hpp"
#include "config/load.hpp"

namespace shortpipe::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kSample = SOURCE_DIR "/tests/samples/v1/network.yaml";
constexpr const char* kFrankfurtKey = SOURCE_DIR "/tests/samples/v1/frankfurt.key";
constexpr const char* kTokyoKey = SOURCE_DIR "/tests/samples/v1/tokyo.key";
constexpr const char* kReference = SOURCE_DIR "/examples/reference.yaml";

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }
Prefix prefix(std::string_view text) { return Prefix::parse(text).value(); }
std::string text_of(const std::string& path) { return read_file(path, 1_MiB, "a test"); }
Network parse(const std::string& text) { return parse_network(text, "n.yaml", Purpose::kLab); }

TEST(ConfigSample, Version1KeepsItsUplinksAndClasses) {
  const Network network = parse(text_of(SOURCE_DIR "/tests/samples/v1/healing-and-sharing.yaml"));
  const Node& office = network.nodes.at(0);
  EXPECT_EQ(office.internet_via, "tokyo");
  EXPECT_EQ(office.when_down, WhenDown::kBlock);
  EXPECT_EQ(office.http, (Endpoint{ip("127.0.0.1"), 9743}));
  EXPECT_TRUE(network.nodes.at(1).internet);
  const Fec fec{.automatic = true};
  EXPECT_THAT(
      network.segments,
      ElementsAre(Segment{.between = {"office", "tokyo"},
                          .sent_by = {{{.rate = 20_mbit, .fec = fec}, {.rate = 100_mbit, .fec = fec}}},
                          .transport = Transport::kAuto},
                  Segment{.between = {"office", "tokyo"},
                          .sent_by = {{{.rate = 10_mbit, .fec = fec}, {.fec = fec}}},
                          .name = "mobile",
                          .address = {std::nullopt, HostPort{"nrt-b.example.net", 7443}},
                          .interface = {"wwan0", std::nullopt},
                          .standby = true,
                          .transport = Transport::kAuto}));
  EXPECT_THAT(network.chains, ElementsAre(Chain{{"office", "tokyo"}, {{0, "mobile"}}}));
  EXPECT_THAT(network.classes, ElementsAre(TrafficClass{"Voice", 0, {.rate = 5_mbit}},
                                           TrafficClass{"backup", 7, {.share = 0.1}, Portion{.share = 0.6}},
                                           TrafficClass{.max = Portion{.rate = 1000_mbit}}));
  EXPECT_EQ(network.rules.at(0).traffic_class, "Voice");
  EXPECT_EQ(network.forwards.at(0).traffic_class, "backup");
  EXPECT_EQ(parse(to_yaml(network)), network);
}

TEST(ConfigSample, Version1KeepsItsTransports) {
  const Network network = parse(text_of(SOURCE_DIR "/tests/samples/v1/transports.yaml"));
  const Sending repaired{.fec = {.automatic = true}};
  EXPECT_THAT(
      network.segments,
      ElementsAre(
          Segment{.between = {"a", "b"},
                  .sent_by = {{{.congestion = "reno", .fec = {10, 3}}, {"reno"}}},
                  .transport = Transport::kQuic},
          Segment{.between = {"b", "c"}, .sent_by = {repaired, repaired}, .transport = Transport::kMixed},
          Segment{.between = {"c", "d"},
                  .sent_by = {{{.rate = 100_mbit}, {.congestion = "fixed", .rate = 100_mbit}}}}));
  EXPECT_EQ(parse(to_yaml(network)), network);
}

TEST(ConfigTransport, IsAutomaticUnlessTheSegmentTunesTcp) {
  const auto with = [](const std::string& keys) {
    const Network network = parse("nodes: {a: {}, b: {}}\nsegments: [{between: [a, b], " + keys + "}]");
    EXPECT_EQ(parse(to_yaml(network)), network) << keys;
    return network;
  };
  for (const char* keys : {"rate: 1mbit", "fec: 10+3", "congestion: auto", "transport: Auto, lanes: 2"})
    EXPECT_EQ(with(keys).segments[0].transport, Transport::kAuto) << keys;
  for (const char* keys : {"congestion: bbr", "lanes: 2", "buffer: 8MiB", "sent_by: {b: {congestion: bbr}}"})
    EXPECT_EQ(with(keys).segments[0].transport, Transport::kTcp) << keys;
  EXPECT_EQ(with("").segments[0].sent_by[1].fec, Fec{.automatic = true});
  EXPECT_EQ(with("fec: off").segments[0].sent_by[1].fec, Fec());
  EXPECT_EQ(with("transport: quic").segments[0].sent_by[1].fec, Fec());
  // The first release takes these three for one file, and must agree with this one about each.
  EXPECT_EQ(digest_of(with("")), digest_of(with("transport: tcp")));
  EXPECT_EQ(digest_of(with("")), digest_of(with("fec: off")));
  EXPECT_NE(digest_of(with("")), digest_of(with("transport: mixed")));
}

TEST(ConfigSample, Version1KeepsItsMeaning) {
  const Network network = load_network(kSample, Purpose::kRun);
  ASSERT_EQ(network.nodes.size(), 3);
  const Chain chain{{"Frankfurt", "virginia", "tokyo"}};
  const LabLink link{1500_mbit, 150ms, 0.007, 20ms, 2.5};

  EXPECT_EQ(network.nodes[0], (Node{.name = "Frankfurt",
                                    .public_keys = {crypto::public_key_of(read_key_file(kFrankfurtKey))},
                                    .address = HostPort{"fra.example.net", 7443},
                                    .listen = {{ip("::"), 7443}},
                                    .ips = {ip("10.253.83.1"), ip("fd53::1")},
                                    .subnets = {prefix("10.1.0.0/24"), prefix("fd00:1::/64")},
                                    .memory = {1'000'000'000}}));
  EXPECT_EQ(network.nodes[1].address, (HostPort{"2001:db8::2", 9000}));
  EXPECT_THAT(network.nodes[1].listen, ElementsAre(Endpoint{ip("192.0.2.2"), 9001}));
  EXPECT_EQ(network.nodes[2], (Node{.name = "tokyo",
                                    .public_keys = {network.nodes[2].public_keys.at(0),
                                                    crypto::public_key_of(read_key_file(kTokyoKey))},
                                    .subnets = {prefix("10.3.0.0/24")},
                                    .masquerade = true,
                                    .memory = 512_MiB}));
  EXPECT_THAT(network.segments, ElementsAre(Segment{.between = {"Frankfurt", "virginia"}},
                                            Segment{.between = {"virginia", "tokyo"},
                                                    .sent_by = {Sending{"bbr", 64_MiB}, Sending{"reno"}},
                                                    .lanes = 4,
                                                    .lab = TwoWayLink{link, link}}));
  EXPECT_THAT(network.chains, ElementsAre(chain));
  EXPECT_THAT(
      network.rules,
      ElementsAre(Rule{{.protocols = {1, 58}, .from = {prefix("10.1.0.9/32")}, .to = {prefix("10.3.0.0/24")}},
                       Mode::kReject},
                  Rule{{.protocols = {6, 17},
                        .source_ports = {{179, 179}},
                        .ports = {{80, 80}, {8000, 8099}},
                        .dscps = {46, 10}},
                       Mode::kTunnel},
                  Rule{.open = Opening::kEarly, .chain = chain.reversed()}));
  EXPECT_THAT(network.forwards, ElementsAre(Forward{"db",
                                                    "Frankfurt",
                                                    {ip("0.0.0.0"), 5432},
                                                    "tokyo",
                                                    {{"db.internal", 5432}},
                                                    {prefix("10.1.0.0/24")},
                                                    chain}));
}

TEST(Config, ByteOrderMarkAndLineEndsChangeNothing) {
  std::string windows = "\xef\xbb\xbf";
  std::istringstream lines(text_of(kSample));
  for (std::string line; std::getline(lines, line);) windows += line + "\r\n";
  EXPECT_EQ(parse(windows + "---\r\n"), parse(text_of(kSample)));
  std::erase(windows, '\n');
  EXPECT_EQ(parse(windows), parse(text_of(kSample)));
}

TEST(Config, OwnKeysWinOverMergedOnesAndEarlierMergesOverLater) {
  const Network network = parse(
      "x-one: &one {lanes: 1, congestion: reno}\n"
      "x-two: &two {lanes: 2, congestion: cubic, buffer: 1MiB}\n"
      "nodes: {a: , b: }\n"
      "segments: [{<<: [*one, *two], between: [a, b], lanes: 3}]\n"
      "x-note: |\n  Free text, with a ' in it.\n");
  EXPECT_EQ(network.segments.at(0).lanes, 3);
  EXPECT_EQ(network.segments.at(0).sent_by[1], (Sending{"reno", 1_MiB}));
}

TEST(Config, OneDirectionOfALabLinkOverridesTheOthersKeys) {
  const Network network = parse(
      "nodes: {a: , b: }\n"
      "segments:\n"
      "  between: [a, b]\n"
      "  lab: {rate: 50mbit, rtt: 40ms, jitter: 5ms, udp: blocked, ipv6: true, reorder: {share: 1%, delay: "
      "2ms},\n"
      "        outage: {every: 9s, for: 1s, packets: hold}, policer: {rate: 9mbit, burst: 64KiB},\n"
      "        sent_by: {B: {schedule: [{rate: 2mbit, for: 3s}], queue: 1s, udp: {rate: 1mbit, burst: "
      "8KiB},\n"
      "                      reorder: off, outage: off, policer: off}}}\n");
  EXPECT_THAT(network.segments.at(0).lab.value(), ElementsAre(LabLink{.rate = 50_mbit,
                                                                      .rtt = 40ms,
                                                                      .jitter = 5ms,
                                                                      .reorder = Reordering{0.01, 2ms},
                                                                      .outage = Outage{9s, 1s, true},
                                                                      .policer = Policer{9_mbit, 64_KiB},
                                                                      .blocks_udp = true,
                                                                      .ipv6 = true},
                                                              LabLink{.rtt = 40ms,
                                                                      .queue = 1s,
                                                                      .schedule = {{2_mbit, 3s}},
                                                                      .jitter = 5ms,
                                                                      .udp_policer = Policer{1_mbit, 8_KiB},
                                                                      .ipv6 = true}));
  EXPECT_EQ(parse(to_yaml(network)), network);
}

TEST(Config, WrittenYamlParsesBack) {
  for (const std::string& text :
       {text_of(kSample), text_of(kReference), std::string("nodes: {'null': }\nsegments: []"),
        std::string("nodes: {a: {listen: '[::1]'}, 1: }\nsegments: {between: [a, 1], lab: {loss: 1e-4%, "
                    "rate: 33.3kbit}}\n"
                    "rules: {match: {protocol: 1}, class: default}")}) {
    const Network network = parse(text);
    EXPECT_EQ(parse(to_yaml(network)), network) << to_yaml(network);
  }
}

TEST(Config, ANodeNeedsOnlyTheAlgorithmsThatItSendsWith) {
  const auto only = [](const std::vector<std::string>& usable) {
    return [=](const std::vector<std::string>&) { return usable; };
  };
  EXPECT_EQ(load_node(kSample, "FRANKFURT", kFrankfurtKey, only({})).name, "Frankfurt");
  EXPECT_THAT([&] { load_node(kSample, "tokyo", kTokyoKey, only({"bbr", "cubic"})); },
              testing::ThrowsMessage<InputError>(
                  testing::ContainsRegex("yaml:37:35: .*'reno'.*it has: bbr, cubic$")));

  const auto loads_on_demand = [](const std::vector<std::string>& wanted) {
    EXPECT_THAT(wanted, ElementsAre("reno"));
    return wanted;
  };
  EXPECT_EQ(load_node(kSample, "tokyo", kTokyoKey, loads_on_demand).self().name, "tokyo");
}

TEST(ConfigKeys, AreEd25519) {
  // The first test vector of RFC 8032.
  const PrivateKey key{{0x9d, 0x61, 0xb1, 0x9d, 0xef, 0xfd, 0x5a, 0x60, 0xba, 0x84, 0x4a,
                        0xf4, 0x92, 0xec, 0x2c, 0xc4, 0x44, 0x49, 0xc5, 0x69, 0x7b, 0x32,
                        0x69, 0x19, 0x70, 0x3b, 0xac, 0x03, 0x1c, 0xae, 0x7f, 0x60}};
  EXPECT_EQ(to_string(crypto::public_key_of(key)),
            "shortpipe-public-11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=");
}

TEST(ConfigReference, DefaultsAreTheRealOnes) {
  std::string without_defaults;
  std::istringstream lines(text_of(kReference));
  for (std::string line; std::getline(lines, line);) {
    if (line.find("# default") == std::string::npos) without_defaults += line + "\n";
  }
  // The last rule only spells out what no rule at all means.
  Network expected = load_network(kReference, Purpose::kRun);
  EXPECT_EQ(expected.rules.back(), (Rule{{}, Mode::kSplit, Opening::kConfirmed}));
  expected.rules.pop_back();
  without_defaults.insert(without_defaults.find("  - match: {}"), "#");
  EXPECT_EQ(parse(without_defaults), expected);
}

// The error for an unknown key lists those that its map takes, so the reader itself says what to look for.
TEST(ConfigReference, ItAndTheManualHaveEveryKey) {
  std::string errors;
  try {
    parse(
        "{_: , nodes: {a: {_: }, b: }, forwards: {_: }, proxies: {_: }, rules: {_: , match: {_: }},"
        " segments: {_: , between: [a, b], lab: {_: }, sent_by: {a: {_: }}}}");
  } catch (const InputError& error) {
    errors = error.what();
  }
  const std::string reference = text_of(kReference);
  const std::string manual = text_of(SOURCE_DIR "/docs/network-file.md");
  constexpr std::string_view kListStart = "expected one of:";
  int maps = 0;
  std::istringstream lines(errors);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.find(kListStart);
    if (start == std::string::npos) continue;
    ++maps;
    std::istringstream keys(line.substr(start + kListStart.size()));
    for (std::string key; std::getline(keys >> std::ws, key, ',');) {
      EXPECT_THAT(reference, testing::ContainsRegex("\n[ -]*" + key + ":"));
      EXPECT_THAT(manual, HasSubstr("`" + key + "`"));
    }
  }
  EXPECT_EQ(maps, 9);
}

}  // namespace
}  // namespace shortpipe::config
