#include "relay/doctor/sysctl_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "os/sysctl.hpp"

namespace shortpipe::relay {
namespace {

void check_forwarding(const EdgeRole& role, Family family, Findings& findings) {
  const bool v4 = family == Family::kIpv4;
  const char* sysctl = v4 ? "net.ipv4.ip_forward" : "net.ipv6.conf.all.forwarding";
  const std::optional<int64_t> value = os::read_sysctl(sysctl);
  if (!value || !role.forwards(family)) return;
  const char* version = v4 ? "IPv4" : "IPv6";
  if (value != 0)
    return findings.push_back({Verdict::kOk, "forwarding", fmt::format("{} is forwarded", version)});
  findings.push_back(
      {Verdict::kProblem, "forwarding",
       fmt::format("{} forwarding is off, so {}", version,
                   of_family(role.subnets, family).empty() ? "this exit cannot pass packets on"
                                                           : "hosts behind this node cannot use it"),
       fmt::format("sysctl -w {}=1", sysctl)});
}

// The higher of a device's setting and that of `all` counts, and 1 is strict.
bool filters_strictly() {
  const int64_t all = os::read_sysctl("net.ipv4.conf.all.rp_filter").value_or(0);
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/sys/net/ipv4/conf", unreadable)) {
    std::string device = entry.path().filename();
    if (device == "all" || device == "default" || device == "lo") continue;
    std::ranges::replace(device, '.', '/');
    if (std::max(all, os::read_sysctl("net.ipv4.conf." + device + ".rp_filter").value_or(0)) == 1)
      return true;
  }
  return false;
}

Finding check_reverse_path(const EdgeRole& role) {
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
          "sysctl -w net.ipv4.conf.all.rp_filter=2"};
}

}  // namespace

Findings check_sysctls(const EdgeRole& role) {
  Findings findings;
  for (const Family family : {Family::kIpv4, Family::kIpv6}) check_forwarding(role, family, findings);
  findings.push_back(check_reverse_path(role));
  return findings;
}

}  // namespace shortpipe::relay
