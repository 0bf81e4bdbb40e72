#include "base/quantity.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"

namespace shortpipe {
namespace {

template <class Parser>
void expect_refused(Parser parser, std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& [text, cause] : cases) {
    const std::string_view typed = text;
    EXPECT_THAT([&] { parser(typed); }, testing::ThrowsMessage<InputError>(testing::HasSubstr(cause)))
        << text;
  }
}

TEST(Quantity, RatesAsPeopleTypeThem) {
  for (const char* text :
       {"1500mbit", "1.5Gbit", "1,5 Gbit", "1.5 Gbps", "1500M", "1500 Mbit/s", "1500Mb/s", "1.5GBIT",
        "1.5e9 bps", "187.5 MByte/s", " 1.5\u00a0Gbit/s ", "1500000 kbits/sec"}) {
    EXPECT_EQ(parse_rate(text), 1500_mbit) << text;
  }
  EXPECT_EQ(parse_rate("1 MiB/s"), Rate{8 << 20});
  expect_refused(parse_rate, {{"500", "has no unit"},
                              {"500MB/s", "500 Mbit/s for bits, or 4 Gbit/s for bytes"},
                              {"500MBps", "bits or bytes"},
                              {"1,500 Mbit", "thousands"},
                              {"1.000,5 Mbit", "thousands"},
                              {"-1gbit", "negative"},
                              {"50ms", "not a rate"},
                              {"fast", "not a rate"},
                              {"", "not a rate"},
                              {"nan bit", "not a rate"},
                              {"1 000 Mbit", "not a rate"},
                              {"5/s", "not a rate"},
                              {"1e300gbit", "too large"}});
}

TEST(Quantity, SizesAsPeopleTypeThem) {
  for (const char* text : {"64MiB", "64 mib", "64M", "64m", "64Mi", "65536k", "0,0625 GiB", "67108864"}) {
    EXPECT_EQ(parse_size(text), 64_MiB) << text;
  }
  for (const char* text : {"64MB", "64 mb", "64000 kB"})
    EXPECT_EQ(parse_size(text), Bytes{64'000'000}) << text;
  expect_refused(parse_size, {{"64Mb", "counts bits"},
                              {"64mbit", "counts bits"},
                              {"64MB/s", "not a size"},
                              {"0x40", "not a size"},
                              {"99999999TiB", "too large"}});
}

TEST(Quantity, TimesAsPeopleTypeThem) {
  for (const char* text :
       {"1500ms", "1500 MS", "1.5s", "1,5 seconds", "1500000us", "1500000 \u00b5s", "0.025min"}) {
    EXPECT_EQ(parse_duration(text), 1500ms) << text;
  }
  EXPECT_EQ(parse_duration("2h"), 2h);
  expect_refused(parse_duration, {{"50", "write 50ms or 50s"},
                                  {"-1s", "negative"},
                                  {"1m30s", "not a time"},
                                  {"inf s", "not a time"},
                                  {"1e12h", "too large"}});
}

TEST(Quantity, PercentagesNeedTheirSign) {
  for (const char* text : {"0.7%", "0.7 %", ".7%", "0,7%", "0,700%"})
    EXPECT_EQ(parse_percent(text), 0.007) << text;
  EXPECT_EQ(parse_percent("0"), 0);
  expect_refused(parse_percent, {{"0.5", "write 0.5%, or 50% if it is a fraction"},
                                 {"2", "write 2%"},
                                 {"101%", "over 100%"},
                                 {"-1%", "negative"}});
}

}  // namespace
}  // namespace shortpipe
