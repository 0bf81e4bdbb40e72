#include "relay/edge/host_checks.hpp"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <filesystem>
#include <fstream>
#include <map>

#include "os/nftables.hpp"
#include "relay/edge/marks.hpp"

namespace shortpipe::relay {
namespace {

namespace json = boost::json;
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

std::string text_at(const json::object& object, const char* key) {
  const json::value* value = object.if_contains(key);
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
}

bool drops_everything(const json::object& rule) {
  for (const json::value& step : rule.at("expr").as_array()) {
    const json::object* statement = step.if_object();
    if (statement == nullptr) return false;
    if (statement->contains("drop") || statement->contains("reject")) return true;
    if (!statement->contains("counter") && !statement->contains("log")) return false;
  }
  return false;
}

void check_firewall(const config::Node& self, Problems& problems) {
  const json::value ruleset = json::parse(os::Nftables().ruleset_as_json());
  std::map<std::string, std::string> hooks;  // by the chain's full name
  std::map<std::string, std::string> dropping;
  for (const json::value& item : ruleset.at("nftables").as_array()) {
    const auto& [kind, value] = *item.as_object().begin();
    if (kind != "chain" && kind != "rule") continue;
    const json::object& entry = value.as_object();
    const std::string chain = fmt::format("{} {} {}", text_at(entry, "family"), text_at(entry, "table"),
                                          text_at(entry, kind == "chain" ? "name" : "chain"));
    if (kind == "chain") hooks[chain] = text_at(entry, "hook");
    if (kind == "chain" ? text_at(entry, "policy") == "drop" : drops_everything(entry))
      dropping[chain] = hooks[chain];
  }
  for (const auto& [chain, hook] : dropping) {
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
