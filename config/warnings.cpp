#include "config/warnings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <set>

namespace shortpipe::config {
namespace {

// A set of ports or addresses, as ranges in order that neither touch nor overlap.
template <class Value>
class Ranges {
 public:
  using Range = std::pair<Value, Value>;

  explicit Ranges(std::vector<Range> given) {
    std::ranges::sort(given);
    for (const auto& [first, last] : given) {
      if (ranges_.empty() || first > after(ranges_.back().second)) ranges_.emplace_back(first, last);
      ranges_.back().second = std::max(ranges_.back().second, last);
    }
  }

  bool empty() const { return ranges_.empty(); }
  const std::vector<Range>& ranges() const { return ranges_; }
  bool meets(const Range& range) const { return reaches(range.second, range.first); }
  bool holds(const Range& range) const { return reaches(range.first, range.second); }
  bool holds(const Ranges& other) const {
    return std::ranges::all_of(other.ranges_, [this](const Range& range) { return holds(range); });
  }

 private:
  static int after(int port) { return port + 1; }
  static IpAddress after(const IpAddress& address) {
    IpAddress next = address;
    for (size_t octet = address.bits() / 8; octet > 0; --octet) {
      if (++next.octets.at(octet - 1) != 0) return next;
    }
    return address;
  }
  // Whether a range that has begun by `begun` goes on to `until`.
  bool reaches(const Value& begun, const Value& until) const {
    const auto later = std::ranges::upper_bound(ranges_, begun, {}, &Range::first);
    return later != ranges_.begin() && std::prev(later)->second >= until;
  }

  std::vector<Range> ranges_;
};

using Addresses = Ranges<IpAddress>;

std::vector<Addresses::Range> ranges_of(const std::vector<Prefix>& prefixes,
                                        const std::vector<IpAddress>& ips = {}) {
  std::vector<Addresses::Range> ranges;
  ranges.reserve(prefixes.size() + ips.size());
  for (const Prefix& prefix : prefixes) ranges.emplace_back(prefix.address, last_address(prefix));
  for (const IpAddress& ip : ips) ranges.emplace_back(ip, ip);
  return ranges;
}

Ranges<int> ports_of(const std::vector<PortRange>& ports) {
  // -1 stands for the packets that have no ports.
  if (ports.empty()) return Ranges<int>({{-1, UINT16_MAX}});
  std::vector<std::pair<int, int>> ranges;
  ranges.reserve(ports.size());
  for (const auto& [first, last] : ports) ranges.emplace_back(first, last);
  return Ranges<int>(std::move(ranges));
}

std::bitset<256> set_of(const std::vector<uint8_t>& values) {
  std::bitset<256> set;
  for (const uint8_t value : values) set.set(value);
  return values.empty() ? ~set : set;
}

// The addresses in the network.
struct Sites {
  explicit Sites(const Network& network) {
    std::vector<Addresses::Range> every;
    for (const Node& node : network.nodes) {
      const Addresses& own = by_node.emplace(node.name, ranges_of(node.subnets, node.ips)).first->second;
      every.insert(every.end(), own.ranges().begin(), own.ranges().end());
      has_internet = has_internet || node.internet_via;
    }
    std::ranges::sort(every);
    const auto nests = [](const auto& one, const auto& next) {
      return one != next && next.first <= one.second;
    };
    has_nested = std::ranges::adjacent_find(every, nests) != every.end();
    all = Addresses(std::move(every));
  }

  std::map<std::string, Addresses> by_node;
  Addresses all{std::vector<Addresses::Range>()};
  bool has_internet = false;
  bool has_nested = false;  // so a node may not have all that is in its subnets
};

// What `from` or `to` matches.
class End {
 public:
  End(const Sites& sites, const std::vector<Prefix>& prefixes, const std::vector<std::string>& names)
      : is_anything_(prefixes.empty() && names.empty()),
        names_are_exact_(!sites.has_nested),
        addresses_(ranges_of(prefixes)) {
    for (const std::string& name : names) nodes_.insert(&sites.by_node.at(name));
  }

  bool holds(const End& other) const {
    if (is_anything_ || other.is_anything_) return is_anything_;
    const auto holds_range = [this](const Addresses::Range& range) {
      return addresses_.holds(range) || std::ranges::any_of(nodes_, [&](const Addresses* node) {
               return names_are_exact_ && node->holds(range);
             });
    };
    const auto holds_node = [this](const Addresses* node) {
      return nodes_.contains(node) || addresses_.holds(*node);
    };
    return std::ranges::all_of(other.nodes_, holds_node) &&
           std::ranges::all_of(other.addresses_.ranges(), holds_range);
  }

  bool meets(const Sites& sites) const {
    return is_anything_ || !std::ranges::all_of(nodes_, &Addresses::empty) ||
           std::ranges::any_of(addresses_.ranges(),
                               [&](const auto& range) { return sites.all.meets(range); });
  }

 private:
  bool is_anything_;
  bool names_are_exact_;
  Addresses addresses_;
  std::set<const Addresses*> nodes_;
};

// All that a rule matches.
struct Scope {
  Scope(const Sites& sites, const Match& match)
      : protocols(set_of(match.protocols)),
        dscps(set_of(match.dscps)),
        source_ports(ports_of(match.source_ports)),
        ports(ports_of(match.ports)),
        from(sites, match.from, match.from_nodes),
        to(sites, match.to, match.to_nodes) {}

  bool holds(const Scope& other) const {
    return (other.protocols & ~protocols).none() && (other.dscps & ~dscps).none() &&
           source_ports.holds(other.source_ports) && ports.holds(other.ports) && from.holds(other.from) &&
           to.holds(other.to);
  }

  std::bitset<256> protocols;
  std::bitset<256> dscps;
  Ranges<int> source_ports;
  Ranges<int> ports;
  End from;
  End to;
};

// The settings of `later` that `earlier` has too. A chain serves only the traffic between its ends.
std::vector<std::string_view> shared_settings(const Rule& earlier, const Rule& later) {
  const auto ends_of = [](const Chain& chain) {
    return std::minmax(chain.nodes.front(), chain.nodes.back());
  };
  std::vector<std::string_view> keys;
  if (earlier.mode && later.mode) keys.emplace_back("mode");
  if (earlier.open && later.open) keys.emplace_back("open");
  if (earlier.chain && later.chain && ends_of(*earlier.chain) == ends_of(*later.chain))
    keys.emplace_back("chain");
  if (earlier.traffic_class && later.traffic_class) keys.emplace_back("class");
  if (earlier.paths && later.paths) keys.emplace_back("paths");
  return keys;
}

std::optional<std::string> why_overruled(const std::vector<Rule>& rules, const std::vector<Scope>& scopes,
                                         size_t index) {
  for (size_t earlier = 0; earlier < index; ++earlier) {
    const std::vector<std::string_view> keys = shared_settings(rules[earlier], rules[index]);
    if (keys.empty() || !scopes[earlier].holds(scopes[index])) continue;
    const bool is_all = keys == shared_settings(rules[index], rules[index]);
    return fmt::format(
        "this rule{} can never fire: the rule on line {} matches all that it does, and sets '{}' first; "
        "put the narrower rule first",
        is_all ? "" : fmt::format("'s '{}'", keys.front()), rules[earlier].written_at.line, keys.front());
  }
  return std::nullopt;
}

std::optional<std::string> why_idle(const Sites& sites, const Scope& scope) {
  const bool has_source = scope.from.meets(sites);
  if (has_source && (sites.has_internet || scope.to.meets(sites))) return std::nullopt;
  return fmt::format("this rule can never fire: nothing in its '{}' is in any node's 'ip' or 'subnets'",
                     has_source ? "to" : "from");
}

}  // namespace

std::vector<Warning> warnings_about(const Network& network) {
  std::vector<Warning> warnings;
  std::set<std::string_view> joined;
  for (const Segment& segment : network.segments)
    joined.insert(segment.between.begin(), segment.between.end());
  for (const Node& node : network.nodes) {
    if (!joined.contains(node.name))
      warnings.push_back(
          {node.written_at, fmt::format("node {} has no segment, so nothing can reach it", node.name)});
  }

  const Sites sites(network);
  std::vector<Scope> scopes;
  for (const Rule& rule : network.rules) {
    std::optional<std::string> why = why_idle(sites, scopes.emplace_back(sites, rule.match));
    if (!why) why = why_overruled(network.rules, scopes, scopes.size() - 1);
    if (why) warnings.push_back({rule.written_at, std::move(*why)});
  }
  return warnings;
}

}  // namespace shortpipe::config
