#include <gtest/gtest.h>

#include "base/address.hpp"
#include "base/table.hpp"
#include "base/units.hpp"

namespace shortpipe {
namespace {

TEST(Units, PrintWithThreeDigits) {
  EXPECT_EQ(to_string(28_MiB), "28 MiB");
  EXPECT_EQ(to_string(Rate{462.4e6}), "462 Mbit/s");
  EXPECT_EQ(to_string(Rate{999.9e6}), "1 Gbit/s");
  EXPECT_EQ(to_string(Duration(1500ms)), "1.5 s");
  EXPECT_EQ(to_percent(0.005), "0.5%");
}

TEST(Units, RateTimesDelayIsTheBandwidthDelayProduct) { EXPECT_EQ(1000_mbit * 100ms, Bytes{12'500'000}); }

TEST(Prefix, ContainsOnlyItsOwnFamilyAndRange) {
  const Prefix prefix = *Prefix::parse("10.1.0.0/20");
  EXPECT_TRUE(prefix.contains(*IpAddress::parse("10.1.15.255")));
  EXPECT_FALSE(prefix.contains(*IpAddress::parse("10.1.16.0")));
  EXPECT_FALSE(prefix.contains(*IpAddress::parse("a01::")));
}

TEST(Prefix, RefusesBadLengths) {
  for (const char* text : {"10.0.0.0/33", "10.0.0.0/", "10.0.0.0/-1", "fd00::/129", "10.0.0.0/8x"}) {
    EXPECT_FALSE(Prefix::parse(text)) << text;
  }
}

TEST(Table, AlignsByCharactersNotBytes) {
  EXPECT_EQ(format_table({{"a → b", "up"}, {"name", "x"}}), "a → b  up\nname   x\n");
}

}  // namespace
}  // namespace shortpipe
