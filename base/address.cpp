#include "base/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace shortpipe {

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  IpAddress address;
  if (inet_pton(AF_INET, terminated.c_str(), address.octets.data()) == 1) return address;
  address.family = Family::kIpv6;
  if (inet_pton(AF_INET6, terminated.c_str(), address.octets.data()) == 1) return address;
  return std::nullopt;
}

IpAddress IpAddress::from_bytes(std::span<const uint8_t> four_or_sixteen) {
  IpAddress address{four_or_sixteen.size() == 4 ? Family::kIpv4 : Family::kIpv6};
  std::ranges::copy(four_or_sixteen.first(address.bits() / 8), address.octets.begin());
  return address;
}

std::optional<Prefix> Prefix::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = IpAddress::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  Prefix prefix = of_host(*address);
  if (slash == std::string_view::npos) return prefix;
  const auto [end, error] = std::from_chars(text.begin() + slash + 1, text.end(), prefix.length);
  if (error != std::errc() || end != text.end() || prefix.length > address->bits()) return std::nullopt;
  return prefix;
}

Prefix Prefix::network() const {
  Prefix cleared = *this;
  auto& octets = cleared.address.octets;
  if (length % 8 != 0) octets[length / 8] &= static_cast<uint8_t>(0xff00 >> (length % 8));
  std::fill(octets.begin() + (length + 7) / 8, octets.end(), 0);
  return cleared;
}

bool Prefix::contains(const IpAddress& host) const {
  return host.family == address.family && Prefix{host, length}.network() == network();
}

bool contains(std::span<const Prefix> prefixes, const IpAddress& host) {
  return std::ranges::any_of(prefixes, [&](const Prefix& prefix) { return prefix.contains(host); });
}

std::string to_string(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(address.is_v4() ? AF_INET : AF_INET6, address.octets.data(), text.data(), text.size());
}

std::string to_string(const Prefix& prefix) {
  return fmt::format("{}/{}", to_string(prefix.address), prefix.length);
}

std::string to_string(const Endpoint& endpoint) {
  return to_string(HostPort{to_string(endpoint.address), endpoint.port});
}

std::string to_string(const HostPort& target) {
  if (target.host.find(':') != std::string::npos) return fmt::format("[{}]:{}", target.host, target.port);
  return fmt::format("{}:{}", target.host, target.port);
}

bool is_loopback(const IpAddress& address) {
  return address.is_v4() ? address.octets[0] == 127 : address == IpAddress::parse("::1");
}

IpAddress last_address(const Prefix& prefix) {
  IpAddress last = prefix.address;
  for (unsigned bit = prefix.length; bit < last.bits(); ++bit) last.octets[bit / 8] |= 0x80 >> bit % 8;
  return last;
}

std::vector<IpAddress> likely_hosts(const Prefix& prefix) {
  const IpAddress first = prefix.network().address, last = last_address(prefix);
  if (prefix.length + 2 > first.bits()) return {first, last};
  std::vector<IpAddress> hosts{first, first, last};
  const size_t end = first.bytes().size() - 1;
  hosts[0].octets[end] += 2;
  hosts[1].octets[end] += 1;
  hosts[2].octets[end] -= 1;
  return hosts;
}

}  // namespace shortpipe
