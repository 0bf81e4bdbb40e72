#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shortpipe {

enum class Family : uint8_t { kIpv4 = 4, kIpv6 = 6 };

struct IpAddress {
  Family family = Family::kIpv4;
  std::array<uint8_t, 16> octets{};  // network order; IPv4 fills the first four

  static std::optional<IpAddress> parse(std::string_view text);
  static IpAddress from_bytes(std::span<const uint8_t> four_or_sixteen);

  bool is_v4() const { return family == Family::kIpv4; }
  unsigned bits() const { return is_v4() ? 32 : 128; }
  std::span<const uint8_t> bytes() const { return {octets.data(), bits() / 8}; }
  auto operator<=>(const IpAddress&) const = default;
};

struct Prefix {
  IpAddress address;
  unsigned length = 0;

  // "10.1.0.0/24", or a lone address. Host bits are kept; see `network`.
  static std::optional<Prefix> parse(std::string_view text);
  static Prefix of_host(const IpAddress& host) { return {host, host.bits()}; }

  Prefix network() const;  // with the host bits cleared
  bool contains(const IpAddress& host) const;
  bool overlaps(const Prefix& other) const { return contains(other.address) || other.contains(address); }
  auto operator<=>(const Prefix&) const = default;
};

bool contains(std::span<const Prefix> prefixes, const IpAddress& host);
bool is_loopback(const IpAddress& address);
IpAddress last_address(const Prefix& prefix);
// A few that a host in the prefix could have.
std::vector<IpAddress> likely_hosts(const Prefix& prefix);

struct Endpoint {
  IpAddress address;
  uint16_t port = 0;
  auto operator<=>(const Endpoint&) const = default;
};

// A name or an address, resolved at each dial.
struct HostPort {
  std::string host;  // IPv6 without brackets
  uint16_t port = 0;
  auto operator<=>(const HostPort&) const = default;
};

std::string to_string(const IpAddress& address);
std::string to_string(const Prefix& prefix);
std::string to_string(const Endpoint& endpoint);
std::string to_string(const HostPort& target);

}  // namespace shortpipe
