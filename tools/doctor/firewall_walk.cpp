#include "tools/doctor/firewall_walk.hpp"

#include <net/if.h>
#include <netinet/in.h>
// After libc's headers, whose definitions these then leave alone.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <map>

#include "relay/marks.hpp"
#include "tools/doctor/surroundings.hpp"

namespace shortpipe::tools {
namespace {

using os::ByteRange;
using os::field_value;
using os::FirewallHook;
using os::PacketField;
using Action = os::FirewallRule::Action;
using Fields = std::set<PacketField>;
using Values = std::map<PacketField, ByteRange>;

// nftables allows 16 jumps. Legacy iptables allows any number.
constexpr size_t kDeepest = 64;
constexpr uint8_t kSyn = 0x02;

enum class Match { kNo, kMaybe, kYes };

ByteRange span_of(const std::vector<Prefix>& prefixes) {
  IpAddress first = prefixes.front().network().address, last = first;
  for (const Prefix& prefix : prefixes) {
    first = std::min(first, prefix.network().address);
    last = std::max(last, last_address(prefix));
  }
  return {{first.bytes().begin(), first.bytes().end()}, {last.bytes().begin(), last.bytes().end()}};
}

Values values_of(const Traffic& traffic) {
  Values values;
  const auto set = [&](PacketField field, const auto& value) { values[field] = {field_value(value)}; };
  const auto set_device = [&](PacketField name, PacketField index, std::string device) {
    set(index, if_nametoindex(device.c_str()));
    device.resize(IFNAMSIZ);
    values[name] = {device};
  };
  set(PacketField::kFamily,
      static_cast<uint8_t>(traffic.family == Family::kIpv4 ? NFPROTO_IPV4 : NFPROTO_IPV6));
  if (!traffic.in_device.empty() || traffic.hook == FirewallHook::kOutput)
    set_device(PacketField::kInDevice, PacketField::kInIndex, traffic.in_device);
  if (!traffic.out_device.empty() || traffic.hook == FirewallHook::kInput)
    set_device(PacketField::kOutDevice, PacketField::kOutIndex, traffic.out_device);
  if (traffic.protocol != 0) set(PacketField::kProtocol, traffic.protocol);
  if (traffic.protocol == IPPROTO_TCP) set(PacketField::kTcpFlags, kSyn);
  if (traffic.port != 0) set(PacketField::kDestinationPort, htons(traffic.port));
  if (!traffic.sources.empty()) values[PacketField::kSource] = span_of(traffic.sources);
  if (!traffic.destinations.empty()) values[PacketField::kDestination] = span_of(traffic.destinations);
  set(PacketField::kState, static_cast<uint32_t>(traffic.is_leg       ? NF_CT_STATE_UNTRACKED_BIT
                                                 : traffic.is_invalid ? NF_CT_STATE_INVALID_BIT
                                                                      : NF_CT_STATE_BIT(IP_CT_NEW)));
  set(PacketField::kStatus, uint32_t{0});
  if (traffic.hook == FirewallHook::kInput && traffic.is_leg) set(PacketField::kMark, relay::kArrivedMark);
  if (traffic.hook == FirewallHook::kInput && !traffic.is_leg)
    set(PacketField::kDestinationType, uint32_t{RTN_LOCAL});
  return values;
}

std::string as_tested(std::string value, const os::FirewallCondition& condition, size_t size) {
  value.resize(size);
  for (size_t i = 0; i < std::min(size, condition.mask.size()); ++i)
    value[i] = static_cast<char>(value[i] & condition.mask[i]);
  return value;
}

Match test(const os::FirewallCondition& condition, const Values& values) {
  const auto known = values.find(condition.field);
  if (known == values.end()) return Match::kMaybe;
  Match best = Match::kNo;
  for (const ByteRange& range : condition.ranges) {
    const std::string first = as_tested(known->second.first, condition, range.first.size());
    const std::string last = as_tested(known->second.last, condition, range.first.size());
    if (first <= range.last && last >= range.first)
      best = std::max(best, first >= range.first && last <= range.last ? Match::kYes : Match::kMaybe);
  }
  if (!condition.negated || best == Match::kMaybe) return best;
  return best == Match::kYes ? Match::kNo : Match::kYes;
}

Fields fields_named_by(const os::FirewallRule& rule) {
  Fields fields;
  for (const os::FirewallCondition& condition : rule.conditions) {
    if (!condition.negated) fields.insert(condition.field);
  }
  return fields;
}

void add(std::optional<Fields>& exceptions, const Fields& fields) {
  if (!exceptions) exceptions.emplace();
  exceptions->insert(fields.begin(), fields.end());
}

class Walk {
 public:
  // With neither `accepted` nor a drop, the chain returns.
  struct Outcome : Fate {
    bool accepted = false;
    std::optional<Fields> early_returns;
  };

  Walk(const os::FirewallTable& table, const Traffic& traffic) : table_(table), values_(values_of(traffic)) {}

  const Outcome& through(const std::string& chain, size_t depth) {
    const auto [entry, is_new] = outcomes_.try_emplace(chain);
    if (!is_new || depth > kDeepest) return entry->second;
    Outcome outcome;
    for (const os::FirewallRule& rule : table_.rules_of(chain)) {
      if (follow(chain, rule, depth, outcome)) break;
    }
    if (outcome.drop && outcome.early_returns) add(outcome.exceptions, *outcome.early_returns);
    return entry->second = std::move(outcome);
  }

 private:
  // Returns whether the chain ends here.
  bool follow(const std::string& chain, const os::FirewallRule& rule, size_t depth, Outcome& outcome) {
    Match match = rule.action == Action::kNone ? Match::kNo : Match::kYes;
    for (const os::FirewallCondition& condition : rule.conditions)
      match = std::min(match, test(condition, values_));
    if (match == Match::kNo) return false;

    const Fields named = fields_named_by(rule);
    Outcome result;
    if (rule.action == Action::kJump || rule.action == Action::kGoto)
      result = through(rule.target, depth + 1);
    if (rule.action == Action::kAccept) result.accepted = true;
    if (rule.action == Action::kDrop)
      result.drop = {chain, rule.number, named.contains(PacketField::kDestinationPort)};
    const bool returns = rule.action != Action::kJump && !result.accepted && !result.drop;

    if (result.exceptions) add(outcome.exceptions, *result.exceptions);
    if (result.exceptions || (match == Match::kMaybe && result.accepted)) add(outcome.exceptions, named);
    if (match == Match::kMaybe) {
      if (returns) add(outcome.early_returns, named);
      return false;
    }
    outcome.accepted = result.accepted;
    outcome.drop = result.drop;
    return returns || result.accepted || result.drop;
  }

  const os::FirewallTable& table_;
  Values values_;
  std::map<std::string, Outcome> outcomes_;
};

}  // namespace

Fate walk(const os::FirewallTable& table, const os::FirewallTable::BaseChain& chain, const Traffic& traffic) {
  const Walk::Outcome outcome = Walk(table, traffic).through(chain.name, 0);
  Fate fate{outcome.drop, outcome.exceptions};
  if (!outcome.accepted && !outcome.drop && chain.drops_by_default) fate.drop = {chain.name};
  return fate;
}

}  // namespace shortpipe::tools
