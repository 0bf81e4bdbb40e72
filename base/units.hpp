#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace shortpipe {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

constexpr double to_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
constexpr double to_milliseconds(Duration time) { return to_seconds(time) * 1e3; }
constexpr Duration scaled(Duration time, double factor) {
  return Duration(static_cast<Duration::rep>(static_cast<double>(time.count()) * factor));
}
// Of two deadlines, either of which may be absent.
constexpr std::optional<Time> earlier(std::optional<Time> a, std::optional<Time> b) {
  return !b || (a && *a < *b) ? a : b;
}

struct Bytes {
  uint64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
};

constexpr Bytes operator""_KiB(unsigned long long count) { return {count << 10}; }
constexpr Bytes operator""_MiB(unsigned long long count) { return {count << 20}; }
constexpr Bytes operator+(Bytes a, Bytes b) { return {a.count + b.count}; }
constexpr Bytes operator*(Bytes size, double factor) {
  return {static_cast<uint64_t>(static_cast<double>(size.count) * factor)};
}

struct Rate {
  double bits_per_second = 0;
  auto operator<=>(const Rate&) const = default;
};

constexpr Rate operator""_mbit(unsigned long long count) { return {static_cast<double>(count) * 1e6}; }
constexpr Rate operator+(Rate a, Rate b) { return {a.bits_per_second + b.bits_per_second}; }
constexpr Rate operator*(Rate rate, double factor) { return {rate.bits_per_second * factor}; }
constexpr Bytes operator*(Rate rate, Duration time) {
  return {static_cast<uint64_t>(rate.bits_per_second / 8 * to_seconds(time))};
}
constexpr Rate operator/(Bytes size, Duration time) {
  return {static_cast<double>(size.count) * 8 / to_seconds(time)};
}

// For people, to three significant digits: "28 MiB", "462 Mbit/s", "151 ms", "0.5%".
std::string to_string(Bytes size);
std::string to_string(Rate rate);
std::string to_string(Duration time);
std::string to_percent(double fraction);

}  // namespace shortpipe
