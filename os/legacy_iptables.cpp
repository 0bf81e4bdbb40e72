#include "os/legacy_iptables.hpp"

#include <netinet/in.h>
// After libc's headers, whose definitions these then leave alone.
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <vector>

#include "os/fd.hpp"

namespace shortpipe::os {
namespace {

struct Ipv4 {
  using Info = ipt_getinfo;
  using Entries = ipt_get_entries;
  static constexpr int kDomain = AF_INET;
  static constexpr int kLevel = IPPROTO_IP;
  static constexpr const char* kTables = "/proc/net/ip_tables_names";
  static const auto& match_of(const ipt_entry& entry) { return entry.ip; }
};

struct Ipv6 {
  using Info = ip6t_getinfo;
  using Entries = ip6t_get_entries;
  static constexpr int kDomain = AF_INET6;
  static constexpr int kLevel = IPPROTO_IPV6;
  static constexpr const char* kTables = "/proc/net/ip6_tables_names";
  static const auto& match_of(const ip6t_entry& entry) { return entry.ipv6; }
};

// NOLINTNEXTLINE(misc-redundant-expression)
static_assert(IPT_SO_GET_INFO == IP6T_SO_GET_INFO && IPT_SO_GET_ENTRIES == IP6T_SO_GET_ENTRIES);

template <class Entry>
bool has_verdict(const Entry& entry, int verdict) {
  const auto& target = *reinterpret_cast<const xt_standard_target*>(reinterpret_cast<const char*>(&entry) +
                                                                    entry.target_offset);
  return target.target.u.user.name[0] == '\0' && target.verdict == -verdict - 1;
}

template <class Version>
std::optional<LegacyForwardChain> read_chain(const std::string& device) {
  std::ifstream tables(Version::kTables);
  if (std::count(std::istream_iterator<std::string>(tables), {}, "filter") == 0) return std::nullopt;

  // iptables uses a raw socket, which would need one more capability.
  const Fd any(socket(Version::kDomain, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  typename Version::Info info{.name = "filter"};
  socklen_t size = sizeof info;
  if (getsockopt(any.get(), Version::kLevel, IPT_SO_GET_INFO, &info, &size) != 0) return std::nullopt;

  size = sizeof(typename Version::Entries) + info.size;
  std::vector<uint64_t> aligned(size / sizeof(uint64_t) + 1);
  auto* table = reinterpret_cast<typename Version::Entries*>(aligned.data());
  std::ranges::copy(info.name, table->name);
  table->size = info.size;
  if (getsockopt(any.get(), Version::kLevel, IPT_SO_GET_ENTRIES, table, &size) != 0) return std::nullopt;

  const auto entry_at = [first = &table->entrytable[0]](size_t offset) -> const auto& {
    return *reinterpret_cast<decltype(first)>(reinterpret_cast<char*>(first) + offset);
  };
  LegacyForwardChain chain{.drops_by_default =
                               has_verdict(entry_at(info.underflow[NF_INET_FORWARD]), NF_DROP)};
  for (size_t offset = 0; offset < info.size; offset += entry_at(offset).next_offset) {
    if (!has_verdict(entry_at(offset), NF_ACCEPT)) continue;
    chain.accepts_from_device |= device == Version::match_of(entry_at(offset)).iniface;
    chain.accepts_to_device |= device == Version::match_of(entry_at(offset)).outiface;
  }
  return chain;
}

}  // namespace

std::optional<LegacyForwardChain> read_legacy_forward_chain(Family family, const std::string& device) {
  return family == Family::kIpv4 ? read_chain<Ipv4>(device) : read_chain<Ipv6>(device);
}

}  // namespace shortpipe::os
