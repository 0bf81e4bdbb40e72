#include "relay/doctor/firewall_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "os/legacy_iptables.hpp"
#include "os/nftables.hpp"
#include "relay/edge/marks.hpp"

namespace shortpipe::relay {
namespace {

using Words = std::vector<std::string>;

struct FirewallChain {
  std::string name;  // as commands have it: family, table and chain
  std::string hook;
  bool drops_by_default = false;
};

struct Table {
  std::string family;
  std::vector<FirewallChain> chains;
  std::vector<Words> rules;  // of all its chains, since one may jump to another

  bool has_rule_with(const Words& wanted) const {
    return std::ranges::any_of(rules, [&](const Words& rule) {
      return std::ranges::all_of(wanted,
                                 [&](const std::string& word) { return std::ranges::count(rule, word) > 0; });
    });
  }
};

Words words_of(std::string line) {
  std::erase_if(line, [](char letter) { return letter == '"' || letter == ',' || letter == ';'; });
  std::istringstream text(line);
  Words words;
  for (std::string word; text >> word;) {
    if (word != "counter") words.push_back(word);
  }
  return words;
}

// By their family and name.
std::map<std::string, Table> parse_ruleset(const std::string& ruleset) {
  std::map<std::string, Table> tables;
  std::string name;
  std::istringstream lines(ruleset);
  for (std::string line; std::getline(lines, line);) {
    const Words words = words_of(line);
    if (words.empty()) continue;
    if (words[0] == "table" && words.size() > 2) {
      name = words[1] + ' ' + words[2];
      tables[name].family = words[1];
    }
    Table& table = tables[name];
    if (words[0] == "chain" && words.size() > 1) table.chains.push_back({name + ' ' + words[1]});
    if (table.chains.empty()) continue;
    FirewallChain& chain = table.chains.back();
    if (words[0] == "type" && words.size() > 3) chain.hook = words[3];
    chain.drops_by_default |= words[0] == "drop" || words[0] == "reject" || line.ends_with("policy drop;");
    table.rules.push_back(words);
  }
  return tables;
}

bool forwards(const EdgeRole& role, const Table& table) {
  return (table.family != "ip6" && role.forwards(Family::kIpv4)) ||
         (table.family != "ip" && role.forwards(Family::kIpv6));
}

void check_forward_chain(const Table& table, const FirewallChain& chain, Findings& findings) {
  if (table.has_rule_with({"iifname", kTunName, "accept"}) &&
      table.has_rule_with({"oifname", kTunName, "accept"}))
    return;
  findings.push_back(
      {Verdict::kProblem, "firewall",
       fmt::format("the FORWARD chain '{}' drops by default, and no rule accepts {}", chain.name, kTunName),
       fmt::format("nft insert rule {0} iifname {1} accept; nft insert rule {0} oifname {1} accept",
                   chain.name, kTunName)});
}

void check_lane_port(const Table& table, const FirewallChain& chain, const std::string& protocol,
                     uint16_t port, Findings& findings) {
  const auto has_rule = [&](const char* verdict) {
    return table.has_rule_with({protocol, "dport", std::to_string(port), verdict}) ||
           table.has_rule_with({"th", "dport", std::to_string(port), verdict});
  };
  const bool named = has_rule("drop") || has_rule("reject");
  if (has_rule("accept") || (!named && !chain.drops_by_default)) return;
  findings.push_back(
      {named ? Verdict::kProblem : Verdict::kWarning, "firewall",
       fmt::format("the INPUT chain '{}' blocks the lane port {}{}{}", chain.name, port,
                   protocol == "udp" ? " for QUIC" : "", named ? "" : ", unless a wider rule accepts it"),
       fmt::format("nft insert rule {} {} dport {} accept", chain.name, protocol, port)});
}

void check_input_chain(const EdgeRole& role, const Table& table, const FirewallChain& chain,
                       Findings& findings) {
  if (!role.own.empty() && chain.drops_by_default &&
      !table.has_rule_with({"mark", fmt::format("{:#010x}", kArrivedMark), "accept"})) {
    findings.push_back(
        {Verdict::kWarning, "firewall",
         fmt::format("the INPUT chain '{}' drops by default, and no rule accepts split flows by their mark",
                     chain.name),
         fmt::format("nft insert rule {} meta mark {:#x} accept", chain.name, kArrivedMark)});
  }
  if (role.lane_port == 0) return;
  check_lane_port(table, chain, "tcp", role.lane_port, findings);
  if (role.has_quic) check_lane_port(table, chain, "udp", role.lane_port, findings);
}

void check_legacy_iptables(const EdgeRole& role, Family family, Findings& findings) {
  const auto chain = role.forwards(family) ? os::read_legacy_forward_chain(family, kTunName) : std::nullopt;
  if (!chain || !chain->drops_by_default || (chain->accepts_from_device && chain->accepts_to_device)) return;
  const char* program = family == Family::kIpv4 ? "iptables-legacy" : "ip6tables-legacy";
  findings.push_back(
      {Verdict::kProblem, "firewall",
       fmt::format("the FORWARD chain of {} drops by default, and no rule accepts {}", program, kTunName),
       fmt::format("{0} -I FORWARD -i {1} -j ACCEPT; {0} -I FORWARD -o {1} -j ACCEPT", program, kTunName)});
}

}  // namespace

Findings check_firewall(const EdgeRole& role) {
  std::string ruleset;
  try {
    ruleset = os::Nftables().ruleset();
  } catch (const std::exception& error) {
    return {{Verdict::kWarning, "firewall", "cannot read the firewall: " + printable(error.what()),
             "nft list ruleset"}};
  }
  Findings findings;
  for (const auto& [name, table] : parse_ruleset(ruleset)) {
    if (table.family != "ip" && table.family != "ip6" && table.family != "inet") continue;
    for (const FirewallChain& chain : table.chains) {
      if (chain.hook == "forward" && chain.drops_by_default && forwards(role, table))
        check_forward_chain(table, chain, findings);
      if (chain.hook == "input") check_input_chain(role, table, chain, findings);
    }
  }
  for (const Family family : {Family::kIpv4, Family::kIpv6}) check_legacy_iptables(role, family, findings);
  if (findings.empty())
    findings.push_back({Verdict::kOk, "firewall", "no chain is seen to drop this node's traffic"});
  return findings;
}

}  // namespace shortpipe::relay
