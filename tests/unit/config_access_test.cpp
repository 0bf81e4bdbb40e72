#include <gmock/gmock.h>

#include "base/error.hpp"
#include "config/load.hpp"
#include "config/warnings.hpp"

namespace shortpipe::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

// What follows begins on line 8.
Network parse(const std::string& rest) {
  return parse_network(
      "nodes:\n"
      "  Branch: {ip: 10.253.0.1, subnets: [10.1.0.0/24, 10.1.1.0/24]}\n"
      "  relay: {}\n"
      "  hq: {subnets: [10.3.0.0/16, 'fd00:3::/64']}\n"
      "segments:\n"
      "  - between: [branch, relay]\n"
      "  - between: [relay, hq]\n" +
          rest,
      "f", Purpose::kLab);
}

auto is_refused_with(const char* words) { return ThrowsMessage<InputError>(HasSubstr(words)); }

// Of two rules, on lines 9 and 10.
std::vector<std::string> warnings_for(const std::string& first, const std::string& second) {
  std::vector<std::string> texts;
  const Network network = parse("rules:\n  - {" + first + "}\n  - {" + second + "}\n");
  for (const Warning& warning : warnings_about(network))
    texts.push_back(std::to_string(warning.place.line) + ": " + warning.text);
  return texts;
}

bool overrules(const std::string& first, const std::string& second) {
  return !warnings_for("match: {" + first + "}, mode: split", "match: {" + second + "}, mode: reject")
              .empty();
}

TEST(EndToEnd, IsReadAsPeopleAndToolsWriteIt) {
  EXPECT_EQ(parse("").end_to_end, EndToEnd::kPreferred);
  EXPECT_EQ(parse("end_to_end: Required").end_to_end, EndToEnd::kRequired);
  for (const std::string off : {"off", "'OFF'", "false", "no"})
    EXPECT_EQ(parse("end_to_end: " + off).end_to_end, EndToEnd::kOff);
  EXPECT_THAT([] { parse("end_to_end: on"); }, is_refused_with("write `required` or `preferred`"));
  EXPECT_THAT([] { parse("end_to_end: prefered"); }, is_refused_with("did you mean 'preferred'?"));
  EXPECT_THAT([] { parse("end_to_end:"); }, is_refused_with("the value is missing"));
}

TEST(EndToEnd, ChangesTheDigestUnlessItIsTheDefault) {
  EXPECT_EQ(digest_of(parse("end_to_end: preferred")), digest_of(parse("")));
  EXPECT_NE(digest_of(parse("end_to_end: off")), digest_of(parse("")));
}

TEST(NamesInRules, StandBesidePrefixesAndAreWrittenBack) {
  const Network network = parse(
      "end_to_end: off\nrules: [{match: {from: [BRANCH, 10.3.1.0/24], to: [hq, 'fd00:3::1']}, mode: "
      "reject}]");
  const Match& match = network.rules.at(0).match;
  EXPECT_THAT(match.from_nodes, ElementsAre("Branch"));
  EXPECT_THAT(match.to_nodes, ElementsAre("hq"));
  EXPECT_EQ(match.from.size() + match.to.size(), 2);
  EXPECT_EQ(parse_network(to_yaml(network), "f", Purpose::kLab), network);
}

TEST(NamesInRules, AMistypedOneIsNotTakenForAnAddress) {
  EXPECT_THAT([] { parse("rules: [{match: {from: brunch}, mode: reject}]"); },
              is_refused_with("did you mean 'Branch'?"));
  EXPECT_THAT([] { parse("rules: [{match: {from: 10.1.0}, mode: reject}]"); },
              Not(is_refused_with("unknown node")));
}

TEST(Modes, RejectIsNeverTheMend) {
  for (const std::string typed : {"direct", "rejet", "redirect", "accept"})
    EXPECT_THAT([&] { parse("rules: [{match: {}, mode: " + typed + "}]"); },
                is_refused_with("expected one of: split, tunnel, reject"));
  EXPECT_THAT([] { parse("rules: [{match: {}, mode: tunel}]"); }, is_refused_with("did you mean 'tunnel'?"));
}

TEST(Warnings, NameARuleThatAnEarlierOneOverrules) {
  EXPECT_THAT(warnings_for("match: {}, mode: split", "match: {port: 22}, mode: reject"),
              ElementsAre(HasSubstr("10: this rule can never fire: the rule on line 9 matches")));
  EXPECT_THAT(warnings_for("match: {}, mode: split", "match: {port: 22}, mode: reject, open: early"),
              ElementsAre(HasSubstr("this rule's 'mode' can never fire")));
  EXPECT_THAT(warnings_for("match: {}, open: early", "match: {port: 22}, mode: reject"), IsEmpty());
}

TEST(Warnings, CompareWhatRulesMatchAndNotHowTheyAreWritten) {
  EXPECT_TRUE(overrules("port: [1-10, 11-30]", "port: 5-22, protocol: tcp"));
  EXPECT_FALSE(overrules("port: [1-10, 12-30]", "port: 5-22"));
  EXPECT_FALSE(overrules("port: 1-65535", "protocol: icmp"));
  EXPECT_TRUE(overrules("from: branch", "from: 10.1.0.0/23"));
  EXPECT_TRUE(overrules("from: 10.0.0.0/8", "from: branch"));
  EXPECT_FALSE(overrules("to: 10.0.0.0/8", "to: hq")) << "which has IPv6 too";
  EXPECT_FALSE(overrules("from: branch, to: hq", "from: branch"));
  EXPECT_FALSE(overrules("protocol: tcp", "protocol: [tcp, udp]"));
  EXPECT_FALSE(overrules("dscp: ef", ""));
}

TEST(Warnings, NameARuleWhoseAddressesAreNowhere) {
  EXPECT_THAT(warnings_for("match: {from: relay}, mode: reject", "match: {to: 10.9.0.0/16}, mode: reject"),
              ElementsAre(HasSubstr("9: this rule can never fire: nothing in its 'from'"),
                          HasSubstr("nothing in its 'to'")));
}

}  // namespace
}  // namespace shortpipe::config
