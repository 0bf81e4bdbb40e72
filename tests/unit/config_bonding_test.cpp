#include <gmock/gmock.h>

#include <set>

#include "config/load.hpp"
#include "tests/unit/config_errors.hpp"

namespace shortpipe::config {
namespace {

using testing::HasSubstr;

// Two segments between a and b, a rule and a forward. Each field holds more keys for one of them.
struct File {
  std::string segment;
  std::string rule;
  std::string forward;

  Network parse() const {
    std::string text = "nodes: {a: , b: }\n";
    text += "segments: [{between: [a, b]}, {between: [a, b], name: lte, " + segment + "}]\n";
    text += "rules: {match: {}, open: early, " + rule + "}\n";
    text += "forwards: {name: f, entry: a, exit: b, listen: ':1', to: 'h:1', " + forward + "}\n";
    return parse_network(text, "n.yaml", Purpose::kLab);
  }

  std::string errors() const { return errors_of(*this); }
};

void expect_round_trip(const Network& network) {
  EXPECT_EQ(parse_network(to_yaml(network), "n.yaml", Purpose::kLab), network) << to_yaml(network);
}

TEST(ConfigBonding, PathsMatchesInAnyCaseAndIsWrittenBack) {
  for (const auto& [word, paths] : {std::pair{"best", Paths::kBest},
                                    {"bond", Paths::kBond},
                                    {"BOND", Paths::kBond},
                                    {"'Bond'", Paths::kBond},
                                    {"Duplicate", Paths::kDuplicate}}) {
    const std::string key = std::string("paths: ") + word;
    const Network network = File{.rule = key, .forward = key}.parse();
    EXPECT_EQ(network.rules.at(0).paths, paths) << word;
    EXPECT_EQ(network.forwards.at(0).paths, paths) << word;
    expect_round_trip(network);
  }
}

TEST(ConfigBonding, ARuleWithoutPathsLeavesItToLaterRules) {
  const Network network = File().parse();
  EXPECT_EQ(network.rules.at(0).paths, std::nullopt);
  EXPECT_EQ(network.forwards.at(0).paths, Paths::kBest);
  EXPECT_FALSE(network.segments.at(1).metered);
}

TEST(ConfigBonding, PathsAloneMakesARule) {
  const Network network =
      parse_network("nodes: {a: }\nsegments: []\nrules: {match: {}, paths: bond}", "n.yaml", Purpose::kLab);
  EXPECT_THAT(network.rules, testing::ElementsAre(Rule{.paths = Paths::kBond}));
}

TEST(ConfigBonding, MeteredTakesTheUsualWordsAndIsWrittenBack) {
  for (const auto& [word, metered] :
       {std::pair{"true", true}, {"Yes", true}, {"ON", true}, {"False", false}, {"no", false}}) {
    const Network network = File{.segment = std::string("standby: true, metered: ") + word}.parse();
    EXPECT_EQ(network.segments.at(1).metered, metered) << word;
    EXPECT_TRUE(network.segments.at(1).standby);
    EXPECT_FALSE(network.segments.at(0).metered);
    expect_round_trip(network);
  }
}

TEST(ConfigBonding, EachMistakeGetsOneErrorWithItsMend) {
  const std::pair<File, const char*> mistakes[] = {
      {{.rule = "paths: bonded"}, "3:40: paths: 'bonded' is unknown; did you mean 'bond'?"},
      {{.rule = "paths: duplicated"}, "did you mean 'duplicate'?"},
      {{.rule = "paths: all"}, "expected one of: best, bond, duplicate"},
      {{.rule = "paths: true"}, "expected one of: best, bond, duplicate"},
      {{.rule = "paths: "}, "paths: the value is missing"},
      {{.rule = "paths: [bond, duplicate]"}, "paths: "},
      {{.rule = "path: bond"}, "did you mean 'paths'?"},
      {{.forward = "paths: 2"}, "expected one of: best, bond, duplicate"},
      {{.forward = "paths: bond, chain: [a, lte, b]"}, "the chain names the segment lte"},
      {{.segment = "paths: bond"}, "unknown key 'paths' in segment a-b"},
      {{.segment = "metered: 5GB"}, "metered: '5GB' is neither true nor false"},
      {{.segment = "meterd: true"}, "did you mean 'metered'?"}};
  for (const auto& [file, message] : mistakes)
    EXPECT_THAT(file.errors(), testing::AllOf(HasSubstr(message), testing::Not(HasSubstr("\n"))));
}

TEST(ConfigBonding, PathsGoesWithChainsThatLeaveItSomethingToDo) {
  EXPECT_EQ(File{.forward = "paths: bond, chain: [a, b]"}.errors(), "");
  // A rule's chain holds only between its two ends, and its `paths` everywhere.
  EXPECT_EQ(File{.rule = "paths: bond, chain: [a, lte, b]"}.errors(), "");
}

TEST(ConfigBonding, OnlyUsingTheKeysChangesTheDigest) {
  // What the release without these keys reports for this file.
  const uint64_t plain = digest_of(load_network(SOURCE_DIR "/tests/samples/v1/network.yaml", Purpose::kRun));
  EXPECT_EQ(plain >> 32, 0x867866ad);

  EXPECT_EQ(digest_of(File{.segment = "metered: false", .forward = "paths: best"}.parse()),
            digest_of(File().parse()));
  const File files[] = {{},
                        {.segment = "metered: true"},
                        {.rule = "paths: best"},
                        {.rule = "paths: bond"},
                        {.rule = "paths: duplicate"},
                        {.forward = "paths: bond"}};
  std::set<uint64_t> digests;
  for (const File& file : files) digests.insert(digest_of(file.parse()));
  EXPECT_EQ(digests.size(), std::size(files));
}

}  // namespace
}  // namespace shortpipe::config
