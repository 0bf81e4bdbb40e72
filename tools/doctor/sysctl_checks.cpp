#include "tools/doctor/sysctl_checks.hpp"

#include <fmt/core.h>
#include <net/route.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "os/sysctl.hpp"
#include "tools/doctor/mends.hpp"

namespace shortpipe::tools {
namespace {

std::string sysctl_of_device(const char* family, std::string device, const char* option) {
  std::ranges::replace(device, '.', '/');
  return fmt::format("net.{}.conf.{}.{}", family, device, option);
}

// Once it forwards, the kernel drops the routes that it has from advertisements, unless accept_ra is 2.
std::vector<std::string> settings_to_keep_advertised_routes() {
  constexpr unsigned kAdvertised = RTF_ADDRCONF | RTF_GATEWAY;
  std::set<std::string> settings;
  std::ifstream routes("/proc/net/ipv6_route");
  std::string other, device;
  for (unsigned flags = 0; routes >> other >> other >> other >> other >> other >> other >> other >> other >>
                           std::hex >> flags >> device;) {
    if ((flags & kAdvertised) != kAdvertised) continue;
    const std::string sysctl = sysctl_of_device("ipv6", device, "accept_ra");
    if (os::read_sysctl(sysctl) == 1) settings.insert(sysctl + "=2");
  }
  return {settings.begin(), settings.end()};
}

std::string forwarding_sysctl(Family family) {
  return family == Family::kIpv4 ? "net.ipv4.ip_forward" : "net.ipv6.conf.all.forwarding";
}

std::string command_to_forward(Family family) {
  std::vector<std::string> settings;
  if (family == Family::kIpv6) settings = settings_to_keep_advertised_routes();
  settings.push_back(forwarding_sysctl(family) + "=1");
  return set_sysctls(settings);
}

void check_forwarding(const relay::EdgeRole& role, Family family, Findings& findings) {
  const bool v4 = family == Family::kIpv4;
  const std::optional<int64_t> value = os::read_sysctl(forwarding_sysctl(family));
  if (!value || !role.forwards(family)) return;
  const char* version = v4 ? "IPv4" : "IPv6";
  if (value != 0)
    return findings.push_back({Verdict::kOk, "forwarding", fmt::format("{} is forwarded", version)});
  findings.push_back(
      {Verdict::kProblem, "forwarding",
       fmt::format("{} forwarding is off, so {}", version,
                   relay::of_family(role.subnets, family).empty() ? "this exit cannot pass packets on"
                                                                  : "hosts behind this node cannot use it"),
       command_to_forward(family)});
}

// The higher of a device's setting and that of `all` counts, and 1 is strict.
bool filters_strictly() {
  const int64_t all = os::read_sysctl("net.ipv4.conf.all.rp_filter").value_or(0);
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/sys/net/ipv4/conf", unreadable)) {
    const std::string device = entry.path().filename();
    if (device == "all" || device == "default" || device == "lo") continue;
    if (std::max(all, os::read_sysctl(sysctl_of_device("ipv4", device, "rp_filter")).value_or(0)) == 1)
      return true;
  }
  return false;
}

Finding check_reverse_path(const relay::EdgeRole& role) {
  if (!filters_strictly()) return {Verdict::kOk, "rp_filter", "it is not strict"};
  const auto covered = std::ranges::find_if(role.peers, [&](const Endpoint& peer) {
    return peer.address.is_v4() && contains(role.remote, peer.address);
  });
  if (covered == role.peers.end())
    return {Verdict::kOk, "rp_filter",
            "it is strict, which works unless a neighbour's address is in a remote subnet"};
  return {Verdict::kWarning, "rp_filter",
          fmt::format(
              "rp_filter is strict and {} is in a remote subnet, so its lanes fail if it is on the same link",
              to_string(covered->address)),
          set_sysctls({"net.ipv4.conf.all.rp_filter=2"})};
}

// The kernel makes room by dropping connections that have had no answer, and then refuses new ones.
void check_conntrack(Findings& findings) {
  const int64_t used = os::read_sysctl("net.netfilter.nf_conntrack_count").value_or(0);
  const int64_t most = os::read_sysctl("net.netfilter.nf_conntrack_max").value_or(0);
  if (most == 0 || used * 10 < most * 8) return;
  const bool is_full = used >= most;
  findings.push_back(
      {is_full ? Verdict::kProblem : Verdict::kWarning, "conntrack",
       fmt::format("its table is {}full, with {} of {} entries, and a full one drops new connections",
                   is_full ? "" : "nearly ", used, most),
       set_conntrack_sysctl(fmt::format("net.netfilter.nf_conntrack_max={}", 4 * most))});
}

}  // namespace

std::optional<Finding> blame_sysctl(Family family, const std::string& device) {
  if (os::read_sysctl(forwarding_sysctl(family)) == 0)
    return Finding{Verdict::kProblem, "", "forwarding is off", command_to_forward(family)};
  if (family != Family::kIpv4) return std::nullopt;
  const std::string forwarding = sysctl_of_device("ipv4", device, "forwarding");
  if (os::read_sysctl(forwarding) == 0)
    return Finding{Verdict::kProblem, "", "forwarding is off for " + device,
                   set_sysctls({forwarding + "=1"})};
  const std::string filter = sysctl_of_device("ipv4", device, "rp_filter");
  if (std::max(os::read_sysctl(filter), os::read_sysctl("net.ipv4.conf.all.rp_filter")) == 1)
    return Finding{Verdict::kProblem, "", "rp_filter is strict for " + device, set_sysctls({filter + "=2"})};
  return std::nullopt;
}

Findings check_sysctls(const relay::EdgeRole& role) {
  Findings findings;
  for (const Family family : {Family::kIpv4, Family::kIpv6}) check_forwarding(role, family, findings);
  findings.push_back(check_reverse_path(role));
  check_conntrack(findings);
  return findings;
}

}  // namespace shortpipe::tools
