#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "config/edit.hpp"
#include "config/files.hpp"
#include "config/load.hpp"

namespace shortpipe::config {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += fresh.size())
    text.replace(at, old.size(), fresh);
  return text;
}

PublicKey key_of(uint8_t number) { return crypto::public_key_of(PrivateKey{{number}}); }

// =K1 and the like stand for keys.
std::string with_keys(std::string text) {
  for (const uint8_t number : {1, 2, 3})
    text = replaced(text, fmt::format("=K{}", number), to_string(key_of(number)));
  return text;
}

std::string add_c(const std::string& text) {
  return add_node(text, "n.yaml", {"c=,10.3.0.0/24", {"A"}, key_of(3)}).text;
}

struct Layout {
  const char* before;
  const char* after;
};

constexpr Layout kLayouts[] = {
    {R"(# Größe ✓
nodes:
    a:   # the hub
        public_key: =K1
        address: a.example
    b:
        public_key: =K2
        ip: 10.9.0.7  # fixed
        # subnets: [10.2.0.0/24]

# The links.
segments:
-   between: [a, b]
    lanes: 2
)",
     R"(# Größe ✓
nodes:
    a:   # the hub
        public_key: =K1
        address: a.example
    b:
        public_key: =K2
        ip: 10.9.0.7  # fixed
        # subnets: [10.2.0.0/24]
    c:
        public_key: =K3
        ip: 10.9.0.8
        subnets: [10.3.0.0/24]
        http: 127.0.0.1:9743

# The links.
segments:
-   between: [a, b]
    lanes: 2
-   between: [a, c]
)"},
    {R"(x-small: &small {memory: 64MiB}
segments:
  - {between: [a, b]}  # one
nodes:
  a: {<<: *small, public_key: =K1, address: a.example}
  b: {public_key: "=K2"}  # two, with a } in it
)",
     R"(x-small: &small {memory: 64MiB}
segments:
  - {between: [a, b]}  # one
  - {between: [a, c]}
nodes:
  a: {<<: *small, public_key: =K1, address: a.example}
  b: {public_key: "=K2"}  # two, with a } in it
  c: {public_key: =K3, ip: 10.253.83.1, subnets: [10.3.0.0/24], http: 127.0.0.1:9743}
)"},
    {R"({nodes: {
   a: {public_key: =K1, address: a.example},  # one
   b: {public_key: =K2},  # two
 },
 segments: [
   {between: [a, b]},
 ]}
)",
     R"({nodes: {
   a: {public_key: =K1, address: a.example},  # one
   b: {public_key: =K2},  # two
   c: {public_key: =K3, ip: 10.253.83.1, subnets: [10.3.0.0/24], http: 127.0.0.1:9743},
 },
 segments: [
   {between: [a, b]},
   {between: [a, c]},
 ]}
)"},
};

TEST(ConfigEdit, AnAdditionTakesItsNeighboursStyleAndItsRemovalRestoresEveryByte) {
  for (const auto& [before, after] : kLayouts) {
    for (const std::string start : {"", "\xef\xbb\xbf", "---\n"}) {
      for (const char* line_break : {"\n", "\r\n", "\r"}) {
        const auto typed = [&](const char* text) {
          return replaced(start + with_keys(text), "\n", line_break);
        };
        EXPECT_EQ(add_c(typed(before)), typed(after));
        EXPECT_EQ(remove_node(typed(after), "n.yaml", "C").text, typed(before));
      }
    }
  }
}

TEST(ConfigEdit, ANewLineEndsAsTheOneBeforeIt) {
  const auto mixed = [](const char* text) { return "# from another editor\r\n" + with_keys(text); };
  EXPECT_EQ(add_c(mixed(kLayouts[0].before)), mixed(kLayouts[0].after));
}

TEST(ConfigEdit, ItTakesOneLineOrNoSegmentOrNoLastLineBreak) {
  for (const char* segments : {"[]", "", "~"}) {
    const std::string text = add_c(with_keys(
        fmt::format("nodes: {{a: {{public_key: =K1, address: a.example}}}}\nsegments: {}", segments)));
    EXPECT_THAT(text, HasSubstr("a.example}, c: {public_key"));
    EXPECT_THAT(text, HasSubstr("[{between: [a, c]}]"));
    EXPECT_EQ(remove_node(text, "n.yaml", "a").network.nodes.at(0).name, "c");
  }
}

TEST(ConfigEdit, TheShippedFilesCanBeEdited) {
  for (const char* path : {"/examples/reference.yaml", "/tests/samples/v1/network.yaml"}) {
    const std::string text = read_file(SOURCE_DIR + std::string(path), 1_MiB, "a sample");
    const Edited added = add_node(text, path, {"oslo=[2001:db8::9]:443", {"virginia", "tokyo"}, key_of(3)});
    EXPECT_EQ(added.network.segments.back().between[0], "tokyo");
    EXPECT_EQ(remove_node(added.text, path, "oslo").text, text);
  }
}

constexpr const char* kThree = R"(nodes:
  a: {public_key: =K1, address: a.example, ip: 10.9.0.1}
  b: &b
    public_key: =K2
    address: b.example
  c: {public_key: =K3, ip: 10.9.0.3, address: c.example}
segments:
  # direct
  - between: [a, c]
  -
    # by b
    between: [a, b]
  - &far {between: [b, c]}
)";

TEST(ConfigEdit, ARemovalTakesTheNodesSegmentsAndChains) {
  for (const char* chains :
       {"chains:\n  - [a, b, c]\n  - [a, c]\n", "chains: [[a, c], [a, b, c]]", "chains: [a, b, c]"}) {
    const Edited edited = remove_node(with_keys(kThree) + chains, "n.yaml", "b");
    EXPECT_THAT(edited.text, HasSubstr("segments:\n  # direct\n  - between: [a, c]\nchains:"));
    EXPECT_EQ(edited.network.chains.size(),
              std::string_view(chains).find("[a, c]") != std::string::npos ? 1 : 0);
  }
}

TEST(ConfigEdit, WhatIsUnsafeIsRefusedWithItsCause) {
  for (const auto& [more, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"x-copy: *b", "line 14 uses the anchor 'b'"},
           {"rules: [{match: {}, chain: [a, b, c]}]", "the rule on line 14"},
           {"forwards: [{name: db, entry: a, exit: b, listen: 127.0.0.1:1, to: x:1}]", "the forward db"},
           {"x-chains: &all [[a, b, c]]\nchains: *all", "'chains' on line 15 is an alias"},
           {"colour: red", "n.yaml:14:1: unknown key"}}) {
    EXPECT_THAT([text = with_keys(kThree) + more] { remove_node(text, "n.yaml", "b"); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  }
  for (const auto& [addition, cause] : std::initializer_list<std::pair<Addition, const char*>>{
           {{"C=", {"a"}}, "already has a node 'C'"},
           {{"d=", {"bb"}}, "did you mean 'b'"},
           {{"d=", {"a", "a"}}, "a second segment"},
           {{"d=,10.9.0.1/32", {"a"}}, "10.9.0.1 is a subnet of d"},
           {{.description = "d=", .neighbours = {"a"}, .proxy = "http://me:secret@proxy:1"},
            "password does not belong"}}) {
    EXPECT_THAT([wanted = addition] { add_node(with_keys(kThree), "n.yaml", wanted); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace shortpipe::config
