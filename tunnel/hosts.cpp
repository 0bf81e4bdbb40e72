#include "tunnel/hosts.hpp"

#include <fmt/core.h>

#include <boost/endian/conversion.hpp>

namespace shortpipe::tunnel {

// No IPv4 host has an address in 224.0.0.0/3.
constexpr uint32_t kSealedRange = 0xe000'0000;
constexpr uint32_t kIpv6Range = 0xf000'0000;
constexpr size_t kMostRemembered = 65'536;
// In one second, at one segment. A busy host is sure to be among the first so many.
constexpr size_t kMostCounted = 4096;
constexpr size_t kMostShown = 8;

HostId HostBook::enter(const IpAddress& address, bool is_sealed) {
  if (address.is_v4() && !is_sealed) return HostId{boost::endian::load_big_u32(address.octets.data())};
  const HostId host{(is_sealed ? kSealedRange : kIpv6Range) |
                    static_cast<uint32_t>(pseudonyms_.of(address.bytes()) >> 36)};
  learn(host, address);
  return host;
}

void HostBook::learn(HostId host, const IpAddress& address) {
  if (static_cast<uint32_t>(host) < kSealedRange) return;
  if (addresses_.size() >= kMostRemembered) addresses_.clear();
  addresses_[host] = address;
}

std::string HostBook::address_of(HostId host) const {
  const auto number = static_cast<uint32_t>(host);
  if (const auto known = addresses_.find(host); known != addresses_.end()) return to_string(known->second);
  if (number >= kIpv6Range) return fmt::format("IPv6 #{:07x}", number - kIpv6Range);
  if (number >= kSealedRange) return fmt::format("sealed #{:07x}", number - kSealedRange);
  IpAddress address{Family::kIpv4};
  boost::endian::store_big_u32(address.octets.data(), number);
  return to_string(address);
}

void Talkers::add(HostId host, Bytes size) {
  if (counting_.size() < kMostCounted || counting_.contains(host)) counting_[host].count += size.count;
}

void Talkers::tick(Time now) {
  const Duration span = now - counting_since_;
  if (span < 1s) return;
  busiest_.clear();
  for (const auto& [host, size] : counting_) busiest_.emplace_back(host, size / span);
  std::ranges::sort(busiest_, std::greater(), &std::pair<HostId, Rate>::second);
  busiest_.resize(std::min(busiest_.size(), kMostShown));
  counting_.clear();
  counting_since_ = now;
}

std::vector<HostReport> Talkers::report(const HostBook& book) const {
  std::vector<HostReport> hosts;
  hosts.reserve(busiest_.size());
  for (const auto& [host, rate] : busiest_) hosts.push_back({book.address_of(host), rate});
  return hosts;
}

}  // namespace shortpipe::tunnel
