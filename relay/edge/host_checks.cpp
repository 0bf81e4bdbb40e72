#include "relay/edge/host_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>

#include "os/nftables.hpp"
#include "relay/edge/marks.hpp"

namespace shortpipe::relay {
namespace {

using Problems = std::vector<std::string>;

bool sysctl_is(const std::filesystem::path& path, int value) {
  int found = 0;
  return std::ifstream("/proc/sys/net" / path) >> found && found == value;
}

void check_forwarding(const config::Node& self, Problems& problems) {
  const auto has = [&](Family family) {
    return std::ranges::any_of(self.subnets,
                               [&](const Prefix& subnet) { return subnet.address.family == family; });
  };
  const auto report = [&](const char* version, const char* sysctl) {
    problems.push_back(
        fmt::format("{} forwarding is off, so hosts behind this node cannot use it; run: sysctl -w {}=1",
                    version, sysctl));
  };
  if (has(Family::kIpv4) && sysctl_is("ipv4/ip_forward", 0)) report("IPv4", "net.ipv4.ip_forward");
  if (has(Family::kIpv6) && sysctl_is("ipv6/conf/all/forwarding", 0))
    report("IPv6", "net.ipv6.conf.all.forwarding");
}

// The hook of each chain that drops whatever no earlier rule has accepted, by the chain's full name.
std::map<std::string, std::string> dropping_chains(const std::string& ruleset) {
  std::map<std::string, std::string> dropping;
  std::string table;
  std::string chain;
  std::string hook;
  std::istringstream lines(ruleset);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream text(line);
    std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
    std::erase(words, "counter");
    if (words.empty()) continue;
    if (words[0] == "table" && words.size() > 2) table = words[1] + ' ' + words[2];
    if (words[0] == "chain" && words.size() > 1) {
      chain = table + ' ' + words[1];
      hook.clear();
    }
    if (words[0] == "type" && words.size() > 3) hook = words[3];
    if (words[0] == "drop" || words[0] == "reject" || line.ends_with("policy drop;")) dropping[chain] = hook;
  }
  return dropping;
}

void check_firewall(const config::Node& self, Problems& problems) {
  for (const auto& [chain, hook] : dropping_chains(os::Nftables().ruleset())) {
    if (hook == "forward" && !self.subnets.empty()) {
      problems.push_back(
          fmt::format("the FORWARD chain '{0}' drops by default; unless it already accepts {1}, run: "
                      "nft insert rule {0} iifname {1} accept; nft insert rule {0} oifname {1} accept",
                      chain, kTunName));
    } else if (hook == "input") {
      problems.push_back(
          fmt::format("the INPUT chain '{0}' drops by default; unless it already accepts split flows, run: "
                      "nft insert rule {0} meta mark {1:#x} accept",
                      chain, kArrivedMark));
    }
  }
}

}  // namespace

std::vector<std::string> find_host_problems(const config::Node& self) {
  Problems problems;
  check_forwarding(self, problems);

  try {
    check_firewall(self, problems);
  } catch (const std::exception& error) {
    problems.push_back(
        fmt::format("cannot tell whether the firewall's FORWARD chain drops: {}", error.what()));
  }
  return problems;
}

}  // namespace shortpipe::relay
