#include "base/quantity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shortpipe {
namespace {

// Above any real quantity, and exact both as a double and as an integer.
constexpr double kLargest = 1e15;

struct Quantity {
  double number = 0;
  std::string_view unit;
};

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw InputError(fmt::format("{} {}", quote(text), why));
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// "1,5" can only be a decimal comma, but "1,500" is 1.5 to some and 1500 to others.
bool may_group_thousands(std::string_view digits) {
  const size_t comma = digits.find(',');
  return comma != std::string_view::npos && !digits.starts_with('0') &&
         (digits.size() - comma == 4 || digits.find_first_of(".,") != digits.find_last_of(".,"));
}

Quantity split(std::string_view text, std::string_view expected) {
  text = trimmed(text);
  if (text.starts_with('-')) refuse(text, "is negative");
  if (may_group_thousands(text.substr(0, text.find_first_not_of("0123456789.,")))) {
    refuse(text, "has a comma that may group thousands or mark decimals; leave it out, or write a point");
  }
  std::string pointed(text);
  std::ranges::replace(pointed, ',', '.');
  Quantity quantity;
  const auto [end, error] = std::from_chars(pointed.data(), pointed.data() + pointed.size(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number)) refuse(text, expected);
  quantity.unit = trimmed(text.substr(end - pointed.data()));
  // Text pasted from a document has a no-break space before its unit.
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    if (quantity.unit.starts_with(space)) quantity.unit.remove_prefix(space.size());
  }
  return quantity;
}

// Takes "k", "M", "Gi" and so on off the front of a unit.
struct Multiple {
  int power = 0;
  bool binary = false;
  std::string_view rest;

  explicit Multiple(std::string_view unit) : rest(unit) {
    const std::string lower = lower_case(unit);
    if (lower.find_first_of("kmgt") != 0) return;
    power = static_cast<int>(std::string_view("kmgt").find(lower[0])) + 1;
    binary = lower.size() > 1 && lower[1] == 'i';
    rest.remove_prefix(binary ? 2 : 1);
  }
  double factor() const { return std::pow(binary ? 1024 : 1000, power); }
};

double bounded(std::string_view text, double value) {
  if (value > kLargest) refuse(text, "is too large");
  return value;
}

std::optional<double> microseconds_in(std::string_view unit) {
  if (is_among(unit, {"us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds"})) return 1;
  if (is_among(unit, {"ms", "msec", "msecs", "millisecond", "milliseconds"})) return 1e3;
  if (is_among(unit, {"s", "sec", "secs", "second", "seconds"})) return 1e6;
  if (is_among(unit, {"m", "min", "mins", "minute", "minutes"})) return 60e6;
  if (is_among(unit, {"h", "hour", "hours"})) return 3600e6;
  return std::nullopt;
}

}  // namespace

Rate parse_rate(std::string_view text) {
  constexpr std::string_view kExpected = "is not a rate; write one such as 500mbit or 1.5gbit";
  auto [number, unit] = split(text, kExpected);
  if (unit.empty()) refuse(text, "has no unit; write a rate such as 500mbit or 1gbit");
  for (const std::string_view per_second : {"/s", "/sec", "ps"}) {
    if (unit.size() > per_second.size() && lower_case(unit).ends_with(per_second)) {
      unit.remove_suffix(per_second.size());
    }
  }
  const Multiple multiple(unit);
  const std::string counted = lower_case(multiple.rest);
  const double value = bounded(text, number * multiple.factor());
  if (multiple.rest == "B" && !multiple.binary) {
    // Strictly bytes, but so often typed for bits that a guess would be wrong by a factor of eight.
    refuse(text, fmt::format("may mean bits or bytes; write {} for bits, or {} for bytes",
                             to_string(Rate{value}), to_string(Rate{value * 8})));
  }
  if (multiple.rest == "B" || is_among(counted, {"byte", "bytes"})) return {value * 8};
  if (!is_among(counted, {"", "b", "bit", "bits"})) refuse(text, kExpected);
  return {value};
}

Bytes parse_size(std::string_view text) {
  constexpr std::string_view kExpected = "is not a size; write one such as 512KiB or 64MiB";
  const auto [number, unit] = split(text, kExpected);
  Multiple multiple(unit);
  const std::string counted = lower_case(multiple.rest);
  if (is_among(counted, {"bit", "bits"}) || is_among(unit, {"Kb", "Mb", "Gb", "Tb"})) {
    refuse(text, "counts bits; write a size in bytes, such as 64MiB or 64MB");
  }
  if (!is_among(counted, {"", "b", "byte", "bytes"})) refuse(text, kExpected);
  if (counted.empty()) multiple.binary = true;  // as in dd: 64M is 64MiB, and 64MB is 64 million
  return {static_cast<uint64_t>(std::llround(bounded(text, number * multiple.factor())))};
}

Duration parse_duration(std::string_view text) {
  constexpr std::string_view kExpected = "is not a time; write one such as 50ms or 2s";
  const auto [number, unit] = split(text, kExpected);
  if (unit.empty()) refuse(text, fmt::format("has no unit; write {0}ms or {0}s", number));
  const auto factor = microseconds_in(lower_case(unit));
  if (!factor) refuse(text, kExpected);
  return Duration(std::llround(bounded(text, number * *factor)));
}

double parse_percent(std::string_view text) {
  constexpr std::string_view kExpected = "is not a percentage; write one such as 0.5%";
  const auto [number, unit] = split(text, kExpected);
  if (unit.empty() && number > 1) refuse(text, fmt::format("has no % sign; write {}%", number));
  if (unit.empty() && number > 0) {
    refuse(text,
           fmt::format("has no % sign; write {:g}%, or {:g}% if it is a fraction", number, number * 100));
  }
  if (!is_among(lower_case(unit), {"", "%", "percent"})) refuse(text, kExpected);
  if (number > 100) refuse(text, "is over 100%");
  return std::round(number * 1e10) / 1e12;  // so that 0.7% is the same double as 0.007
}

double parse_number(std::string_view text) {
  constexpr std::string_view kExpected = "is not a plain number";
  const auto [number, unit] = split(text, kExpected);
  if (!unit.empty()) refuse(text, kExpected);
  return bounded(text, number);
}

}  // namespace shortpipe
