#include "relay/edge/survey.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "os/sysctl.hpp"
#include "relay/marks.hpp"

namespace shortpipe::relay {
namespace {

using os::KernelRoute;
using os::PolicyRule;

// Sorted, so that none overlaps another.
std::vector<Prefix> outermost(std::vector<Prefix> prefixes) {
  std::ranges::sort(prefixes);
  std::vector<Prefix> kept;
  for (const Prefix& prefix : prefixes) {
    if (kept.empty() || !kept.back().contains(prefix.address)) kept.push_back(prefix);
  }
  return kept;
}

// Only the two around `network` can overlap it first.
std::optional<Prefix> first_overlapping(const std::vector<Prefix>& apart, const Prefix& network) {
  const auto next = std::ranges::lower_bound(apart, network);
  if (next != apart.begin() && std::prev(next)->overlaps(network)) return *std::prev(next);
  return next != apart.end() && next->overlaps(network) ? std::optional(*next) : std::nullopt;
}

class Surveyor {
 public:
  Surveyor(os::Netlink& netlink, const EdgeRole& role)
      : netlink_(netlink), role_(role), remote_(outermost(role.remote)) {
    const auto prefixes = std::views::keys(role.routed);
    routed_ = outermost({prefixes.begin(), prefixes.end()});
  }

  HostSurvey survey() && {
    look_at_ipv6();
    look_at_networks();
    look_at_rules();
    if (role_.uses_exit && role_.blocks_when_down) {
      for (const KernelRoute& route : routes_in(os::kMainTable)) {
        if (route.to.length > 0) found_.routed.push_back(route.to);
      }
    }
    return std::move(found_);
  }

 private:
  void look_at_ipv6() {
    const auto setting_of = [](const std::string& device) {
      return "net.ipv6.conf." + device + ".disable_ipv6";
    };
    const auto is_off = [&](const char* device) { return os::read_sysctl(setting_of(device)) == 1; };
    if (!std::filesystem::exists("/proc/sys/net/ipv6")) {
      found_.ipv6_disabled_by = "ipv6.disable";
    } else if (const std::array devices{"lo", kTunName, kLegDeviceName};
               std::ranges::any_of(devices, is_off)) {
      found_.ipv6_disabled_by = setting_of(is_off("all") ? "all" : *std::ranges::find_if(devices, is_off));
    }
  }

  void look_at_networks() {
    std::map<int, os::Device> devices;
    for (os::Device& device : netlink_.devices()) devices.emplace(device.index, std::move(device));
    for (const os::AssignedAddress& entry : netlink_.addresses()) {
      const auto device = devices.find(entry.device);
      if (device == devices.end() || device->second.name == kTunName) continue;
      const Family family = entry.address.family;
      const bool is_own = contains(role_.own, entry.address);
      const bool lacks_ip = std::ranges::count(role_.ips, family, &IpAddress::family) == 0;
      if (lacks_ip && is_own && !entry.tentative && entry.address != role_.virtual_ip)
        found_.stand_ins.try_emplace(family, entry.address);
      if (!device->second.up || entry.device == os::kLoopbackDevice || kLinkLocal.contains(entry.address))
        continue;
      if (lacks_ip && !is_own && !of_family(role_.subnets, family).empty() && !is_uplink(entry.device))
        found_.has_other_networks.insert(family);
      if (const std::optional<Prefix> remote = remote_overlapping(entry.network))
        found_.overlaps.insert({entry.network, device->second.name, *remote});
    }
  }

  // Its default route may be of either family.
  bool is_uplink(int device) {
    return netlink_.has_default_route(device, Family::kIpv4, kLaneMark) ||
           netlink_.has_default_route(device, Family::kIpv6, kLaneMark);
  }

  void look_at_rules() {
    std::vector<PolicyRule> rules = netlink_.rules();
    std::erase_if(rules,
                  [](const PolicyRule& rule) { return !rule.foreign || rule.priority > kFirstRulePriority; });
    std::ranges::stable_sort(rules, {}, &PolicyRule::priority);
    for (const PolicyRule& rule : rules) {
      if (!may_match(rule)) continue;
      if (const std::optional<Prefix> taken = remote_taken_by(rule))
        found_.rules_ahead.push_back({rule, *taken});
      if (!found_.catch_all && is_catch_all(rule)) found_.catch_all = rule.priority;
    }
    found_.first_priority = found_.catch_all ? room_ahead_of(*found_.catch_all, rules) : kFirstRulePriority;
    std::erase_if(found_.rules_ahead,
                  [this](const auto& ahead) { return ahead.rule.priority > found_.first_priority; });
  }

  // Lanes skip to the end of the edge's rules, so no other may lie among them.
  static uint32_t room_ahead_of(uint32_t priority, const std::vector<PolicyRule>& sorted) {
    for (const PolicyRule& rule : std::views::reverse(sorted)) {
      if (rule.priority < priority && rule.priority + kMovablePriorities >= priority)
        priority = rule.priority;
    }
    return priority > kMovablePriorities ? priority - kMovablePriorities : kFirstRulePriority;
  }

  // Whether it applies to plain traffic from this node's addresses.
  bool may_match(const PolicyRule& rule) const {
    const auto is_source = [&](const Prefix& own) { return own.overlaps(*rule.from); };
    return rule.inverted || (rule.mark == 0 && !rule.has_other_selector && rule.bound_to.empty() &&
                             (!rule.from || std::ranges::any_of(role_.own, is_source)));
  }

  bool is_catch_all(const PolicyRule& rule) {
    const bool selects = rule.from || rule.to || rule.protocol != 0 || !rule.arriving_on.empty();
    return !selects && rule.table != 0 &&
           std::ranges::any_of(routes_in(rule.table), [&](const KernelRoute& route) {
             return route.to.length <= 1 && takes(rule, route) && remote_overlapping(route.to);
           });
  }

  std::optional<Prefix> remote_taken_by(const PolicyRule& rule) {
    const Prefix selected = rule.to && !rule.inverted ? *rule.to : Prefix{{rule.family}, 0};
    if (rule.refuses || rule.skip_to > kFirstRulePriority + 1) return remote_overlapping(selected);
    if (rule.table == 0 || rule.table == os::kLocalTable) return std::nullopt;
    for (const KernelRoute& route : routes_in(rule.table)) {
      if (!takes(rule, route) || !route.to.overlaps(selected)) continue;
      if (auto remote = remote_overlapping(std::ranges::max(route.to, selected, {}, &Prefix::length)))
        return remote;
    }
    return std::nullopt;
  }

  static bool takes(const PolicyRule& rule, const KernelRoute& route) {
    return route.to.address.family == rule.family && route.type != KernelRoute::Type::kThrow &&
           (!rule.ignores_routes_up_to || route.to.length > *rule.ignores_routes_up_to);
  }

  // As the file has it.
  std::optional<Prefix> remote_overlapping(const Prefix& network) const {
    const std::optional<Prefix> part = first_overlapping(remote_, network);
    return part ? first_overlapping(routed_, *part) : std::nullopt;
  }

  const std::vector<KernelRoute>& routes_in(uint32_t table) {
    if (found_.tables_read.insert(table).second) tables_[table] = netlink_.routes_in(table);
    return tables_[table];
  }

  static constexpr Prefix kLinkLocal{{Family::kIpv6, {0xfe, 0x80}}, 10};

  os::Netlink& netlink_;
  const EdgeRole& role_;
  std::vector<Prefix> remote_;
  std::vector<Prefix> routed_;
  std::map<uint32_t, std::vector<KernelRoute>> tables_;
  HostSurvey found_;
};

}  // namespace

HostSurvey survey_host(os::Netlink& netlink, const EdgeRole& role) {
  return Surveyor(netlink, role).survey();
}

}  // namespace shortpipe::relay
