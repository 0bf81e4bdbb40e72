#include <gmock/gmock.h>

#include "config/load.hpp"
#include "tests/unit/config_errors.hpp"

namespace shortpipe::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Each field holds more keys for that node, and `rest` more of the file.
struct File {
  std::string a;
  std::string b;
  std::string branch;
  std::string rest;

  Network parse() const {
    return parse_network("nodes:\n  a: {site: HQ, subnets: 10.0.0.0/8, " + a +
                             "}\n  b: {site: hq, subnets: 10.0.0.0/8, " + b +
                             "}\n  branch: {ip: 10.253.0.3, subnets: 10.1.0.0/24, " + branch +
                             "}\nsegments: [{between: [a, branch]}, {between: [b, branch]}]\n" + rest,
                         "f", Purpose::kLab);
  }
  std::string errors() const { return errors_of(*this); }
};

TEST(Sites, ShareSubnetsAndStandForTheirNodes) {
  const Network network =
      File{.a = "virtual_ip: 10.0.0.1, internet: true, export_routes: 100, when_unreachable: Direct",
           .branch = "internet_via: hq",
           .rest =
               "rules: {match: {to: hq}, mode: reject}\nforwards: {name: f, entry: branch, exit: Hq, listen: "
               "':1', to: 'h:1'}"}
          .parse();
  EXPECT_EQ(network.nodes[1].site, "HQ");
  EXPECT_EQ(network.nodes[1].virtual_ip, IpAddress::parse("10.0.0.1"));
  EXPECT_EQ(network.nodes[0].export_routes, 100);
  EXPECT_EQ(network.nodes[2].internet_via, "HQ");
  EXPECT_THAT(network.rules.at(0).match.to_nodes, ElementsAre("a", "b"));
  EXPECT_EQ(network.forwards.at(0).exit, "HQ");
  EXPECT_EQ(parse_network(to_yaml(network), "f", Purpose::kLab), network);
}

TEST(Sites, MistakesAreNamed) {
  const std::pair<File, const char*> cases[] = {
      {{.branch = "site: A"}, "is also a node's name"},
      {{.branch = "virtual_ip: 10.1.0.1"}, "give branch a 'site'"},
      {{.a = "virtual_ip: 10.0.0.1", .b = "virtual_ip: 10.0.0.2"}, "a gives it as 10.0.0.1 (line 2)"},
      {{.a = "virtual_ip: 10.0.0.1", .b = "ip: 10.0.0.1"}, "moves between its nodes"},
      {{.a = "when_unreachable: direct, when_down: block"}, "`when_down: block` forbids"},
      {{.a = "export_routes: main"}, "is not the number of a routing table"},
      {{.a = "export_routes: 254"}, "choose another"},
      {{.a = "export_routes: 7443"}, "choose another"},
      {{.branch = "internet_via: hq"}, "HQ is not an exit"},
      {{.rest = "chains: [branch, hq]"}, "is a site; name one of its nodes"},
      {{.rest = "forwards: {name: f, entry: a, exit: hq, listen: ':1', to: 'h:1'}"}, "HQ includes the entry"},
  };
  for (const auto& [file, words] : cases) EXPECT_THAT(file.errors(), HasSubstr(words));
}

}  // namespace
}  // namespace shortpipe::config
