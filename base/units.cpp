#include "base/units.hpp"

#include <fmt/core.h>

#include <initializer_list>

namespace shortpipe {
namespace {

std::string three_digits(double value) {
  if (value < 0.0005) return "0";
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string with_unit(double value, double step, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; value >= step - 0.5 && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{} {}", three_digits(value), *unit);
}

}  // namespace

std::string to_string(Bytes size) {
  return with_unit(static_cast<double>(size.count), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string to_string(Rate rate) {
  return with_unit(rate.bits_per_second, 1000, {"bit/s", "kbit/s", "Mbit/s", "Gbit/s"});
}

std::string to_string(Duration time) { return with_unit(to_milliseconds(time), 1000, {"ms", "s"}); }

std::string to_percent(double fraction) { return three_digits(fraction * 100) + "%"; }

}  // namespace shortpipe
