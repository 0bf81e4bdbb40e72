#include "tunnel/ip/address_plan.hpp"

#include <gtest/gtest.h>

namespace shortpipe::tunnel {
namespace {

// `user` leaves for the Internet at `exit`, and `other` does not.
bool exit_admits(const char* origin, const char* source, const char* destination) {
  const auto prefixes = [](const char* v4, const char* v6) {
    return std::vector{*Prefix::parse(v4), *Prefix::parse(v6)};
  };
  const Settings settings{
      .self = "exit",
      .nodes = {{.name = "user", .prefixes = prefixes("10.1.0.0/24", "fd00:1::/64"), .internet_via = "exit"},
                {.name = "other", .prefixes = prefixes("203.0.113.0/24", "fd00:2::/64")},
                {.name = "exit", .prefixes = prefixes("10.3.0.0/24", "fd00:3::/64"), .internet = true}}};
  return AddressPlan(settings).admits(node_id(origin), *IpAddress::parse(source),
                                      *IpAddress::parse(destination));
}

TEST(AddressPlan, TheLongestPrefixWinsForSourcesToo) {
  const auto prefixes = [](const auto&... texts) { return std::vector{*Prefix::parse(texts)...}; };
  const AddressPlan plan(
      {.self = "b",
       .nodes = {{.name = "a", .prefixes = prefixes("10.0.0.0/8", "10.1.2.0/24"), .site = "hq"},
                 {.name = "b", .prefixes = prefixes("10.0.0.0/8", "10.0.0.3"), .site = "hq"},
                 {.name = "branch", .prefixes = prefixes("10.1.0.0/16")}}});
  const auto owners = [&](const char* address) { return plan.owners_of(*IpAddress::parse(address)).nodes; };
  for (const char* address : {"10.0.0.0", "10.0.0.4", "10.2.0.0", "10.255.255.255"})
    EXPECT_EQ(owners(address), (std::vector{node_id("a"), node_id("b")})) << address;
  for (const char* address : {"10.1.0.0", "10.1.3.0"})
    EXPECT_EQ(owners(address), std::vector{node_id("branch")});
  EXPECT_EQ(owners("10.1.2.255"), std::vector{node_id("a")});
  EXPECT_EQ(owners("10.0.0.3"), std::vector{node_id("b")});
  for (const char* address : {"9.255.255.255", "11.0.0.0", "::1"}) EXPECT_TRUE(owners(address).empty());

  const IpAddress server = *IpAddress::parse("10.0.0.9");
  EXPECT_TRUE(plan.admits(node_id("branch"), *IpAddress::parse("10.1.0.2"), server));
  EXPECT_FALSE(plan.admits(node_id("a"), *IpAddress::parse("10.1.0.2"), server));
  EXPECT_FALSE(plan.admits(node_id("branch"), *IpAddress::parse("10.1.2.2"), server));
}

TEST(InternetExit, AdmitsItsUsersToTheInternetAndItsSubnets) {
  for (const char* to : {"192.0.2.1", "172.32.0.1", "100.128.0.1", "10.3.0.1"})
    EXPECT_TRUE(exit_admits("user", "10.1.0.2", to)) << to;
  for (const char* to : {"2001:db8::1", "fd00:3::1"}) EXPECT_TRUE(exit_admits("user", "fd00:1::2", to)) << to;
}

TEST(InternetExit, RefusesWhatIsLocalToItOrBehindAnotherNode) {
  for (const char* to : {"0.0.0.0", "127.0.0.1", "127.9.9.9", "169.254.7.7", "10.4.0.1", "172.31.255.255",
                         "192.168.7.7", "100.64.0.1", "224.0.0.1", "255.255.255.255", "203.0.113.1"}) {
    EXPECT_FALSE(exit_admits("user", "10.1.0.2", to)) << to;
  }
  for (const char* to : {"::", "::1", "::ffff:127.0.0.1", "64:ff9b::10.4.0.1", "2002:a04:1::1", "fe80::7",
                         "fd00:4::1", "ff02::1", "192.0.2.1"}) {
    EXPECT_FALSE(exit_admits("user", "fd00:1::2", to)) << to;
  }
}

TEST(InternetExit, RefusesOtherNodesAndForeignSources) {
  EXPECT_FALSE(exit_admits("other", "203.0.113.2", "192.0.2.1"));
  EXPECT_FALSE(exit_admits("other", "10.1.0.2", "192.0.2.1"));
  EXPECT_FALSE(exit_admits("user", "192.0.2.2", "192.0.2.1"));
  EXPECT_FALSE(exit_admits("user", "192.0.2.2", "10.3.0.1"));
}

}  // namespace
}  // namespace shortpipe::tunnel
