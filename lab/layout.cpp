#include "lab/layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "lab/link_model.hpp"

namespace shortpipe::lab {
namespace {

config::Node lab_node(const config::Node& original, const Addresses& addresses, size_t index, bool is_edge) {
  config::Node node{.name = original.name,
                    .address = HostPort{addresses.node(index), config::kDefaultPort},
                    .listen = {{*IpAddress::parse(addresses.node(index)), config::kDefaultPort}},
                    .masquerade = original.masquerade,
                    .memory = original.memory};
  if (is_edge) {
    node.ips = {*IpAddress::parse(addresses.ip(index))};
    node.subnets = {*Prefix::parse(addresses.subnet(index))};
  }
  return node;
}

Graph graph_of(const config::Network& file, bool ipv6) {
  if (file.nodes.size() > kMaxNodes) {
    throw InputError(
        fmt::format("the lab builds at most {} nodes, and the file has {}", kMaxNodes, file.nodes.size()));
  }
  if (file.segments.empty()) throw InputError("the file has no segment to measure");
  return Graph(file, ipv6);
}

bool uses_ipv6(const config::Segment& segment) { return segment.lab && segment.lab->front().ipv6; }

// The lab sets the mode and the chain itself, and the file's addresses say nothing about its hosts' paths.
std::vector<Rule> lab_rules(const std::vector<Rule>& rules) {
  std::vector<Rule> kept;
  for (const Rule& rule : rules) {
    Rule part{.match = rule.match, .traffic_class = rule.traffic_class};
    if (rule.match.from.empty() && rule.match.to.empty()) part.paths = rule.paths;
    if (part.traffic_class || part.paths) kept.push_back(std::move(part));
  }
  return kept;
}

}  // namespace

Layout::Layout(const config::Network& file, const std::string& from, const std::string& to)
    : network_{.nodes = file.nodes,
               .segments = file.segments,
               .chains = file.chains,
               .rules = lab_rules(file.rules),
               .classes = file.classes},
      addresses_{std::ranges::any_of(file.segments, uses_ipv6)},
      graph_(graph_of(file, addresses_.ipv6)),
      hops_(choose_path(from, to)),
      path_{graph_.from(hops_.front())} {
  for (const Hop hop : hops_) path_.push_back(graph_.to(hop));
  for (size_t node = 0; node < size(); ++node) {
    const bool ends_path = node == path_.front() || node == path_.back();
    network_.nodes[node] = lab_node(file.nodes[node], addresses_, node, ends_path || is_edge(node));
  }
  address_uplinks();

  all_hops_ = graph_.hops_on_the_way(path_.front(), path_.back());
  for (const bool reverse : {false, true}) {
    const Hops hops = path_hops(reverse);
    Bond& found = bonds_[reverse ? 1 : 0];
    found = find_bond(network_, graph_, graph_.from(hops.front()), graph_.to(hops.back()));
    if (found.paths.empty()) found = {{{hops, limit(reverse)}}, limit(reverse), limit(reverse)};
  }
}

// Each further link between two nodes has addresses of its own at both ends, so plain routes tell them apart.
void Layout::address_uplinks() {
  uplinks_.resize(network_.segments.size());
  for (size_t index = 0; index < network_.segments.size(); ++index) {
    config::Segment& segment = network_.segments[index];
    segment.address = {};
    segment.interface = {};
    const Hop own{index, 0};
    Hops parallel = graph_.hops_joining(graph_.from(own), graph_.to(own));
    if (parallel.size() > kMaxUplinks) {
      throw InputError(
          fmt::format("the lab builds at most {} segments between two nodes, and {} and {} have {}",
                      kMaxUplinks, segment.between[0], segment.between[1], parallel.size()));
    }
    std::ranges::stable_partition(
        parallel, [&](Hop hop) { return std::ranges::count(hops_, hop.segment, &Hop::segment) > 0; });
    uplinks_[index] = std::ranges::find(parallel, own) - parallel.begin();
    if (uplinks_[index] == 0) continue;
    for (const size_t end : {0, 1}) {
      const size_t node = graph_.from({index, end});
      segment.address[end] = HostPort{addresses_.node(node, uplinks_[index]), config::kDefaultPort};
      network_.nodes[node].listen.at(0).address = *IpAddress::parse(addresses_.ipv6 ? "::" : "0.0.0.0");
    }
  }
}

size_t Layout::index_of(const std::string& name) const {
  const config::Node* node = network_.find_node(name);
  if (node == nullptr) throw InputError("the file has no node " + quote(name));
  return node - network_.nodes.data();
}

std::vector<config::LabLink> Layout::path_links(bool reverse) const {
  return graph_.links(path_hops(reverse));
}

std::optional<Rate> Layout::limit(bool reverse) const {
  std::optional<Rate> least;
  for (const config::LabLink& link : path_links(reverse)) {
    if (const auto own = goodput_limit(link); own && (!least || own < least)) least = own;
  }
  return least;
}

Hops Layout::all_hops(bool reverse) const {
  Hops hops = all_hops_;
  if (reverse) std::ranges::transform(hops, hops.begin(), &Hop::reversed);
  return hops;
}

std::vector<std::string> Layout::chain_of(const Hops& hops) const {
  std::vector<std::string> names{name(graph_.from(hops.front()))};
  for (const Hop hop : hops) {
    if (const std::string& own = network_.segments[hop.segment].name; !own.empty()) names.push_back(own);
    names.push_back(name(graph_.to(hop)));
  }
  return names;
}

std::string Layout::far_end_of(Hop hop) const {
  const std::string& own = network_.segments[hop.segment].name;
  return own.empty() ? name(graph_.to(hop)) : fmt::format("{} ({})", name(graph_.to(hop)), own);
}

std::vector<std::optional<size_t>> Layout::next_hops_to(size_t edge) const {
  std::vector<std::optional<size_t>> next = graph_.tree_from(edge).parent;
  for (size_t hop = 1; hop < path_.size(); ++hop) {
    if (edge == path_.back()) next[path_[hop - 1]] = path_[hop];
    if (edge == path_.front()) next[path_[hop]] = path_[hop - 1];
  }
  return next;
}

// An edge, if there is another within reach.
size_t Layout::farthest_from(size_t node) const {
  const std::vector<size_t> nodes = graph_.tree_from(node).nearest_first;
  if (nodes.size() == 1) throw InputError(fmt::format("node '{}' has no segment", name(node)));
  const auto edge = std::find_if(nodes.rbegin(), nodes.rend(), [&](size_t other) { return is_edge(other); });
  return edge == nodes.rend() || *edge == node ? nodes.back() : *edge;
}

Cost Layout::cost_of(Hop hop) const {
  const config::Segment& segment = network_.segments[hop.segment];
  // A metered segment is the milder drawback, however many a path has.
  const size_t drawbacks = segment.standby ? kMaxNodes : segment.metered ? 1 : 0;
  Cost cost{.drawbacks = static_cast<unsigned>(drawbacks), .hops = 1, .rtt = graph_.link(hop).rtt};
  // One path serves both directions.
  for (const Hop way : {hop, hop.reversed()}) {
    if (const auto own = goodput_limit(graph_.link(way))) cost.slowness += 1 / own->bits_per_second;
  }
  return cost;
}

Hops Layout::hops_of(const Chain& chain) const {
  Hops hops;
  for (size_t place = 0; place + 1 < chain.nodes.size(); ++place) {
    Hops choices = graph_.hops_joining(index_of(chain.nodes[place]), index_of(chain.nodes[place + 1]));
    if (const std::string named = chain.segment_after(place); !named.empty())
      std::erase_if(choices, [&](Hop hop) { return network_.segments[hop.segment].name != named; });
    hops.push_back(std::ranges::min(choices, {}, [&](Hop hop) { return cost_of(hop); }));
  }
  return hops;
}

Hops Layout::choose_path(const std::string& from, const std::string& to) const {
  std::optional<size_t> first;
  std::optional<size_t> last;
  if (!from.empty()) first = index_of(from);
  if (!to.empty()) last = index_of(to);
  if (first && first == last) throw InputError("--from and --to name the same node");

  for (const Chain& chain : network_.chains) {
    for (const Chain& way : {chain, chain.reversed()}) {
      const size_t start = index_of(way.nodes.front());
      const size_t end = index_of(way.nodes.back());
      if (first.value_or(start) == start && last.value_or(end) == end) return hops_of(way);
    }
  }

  if (!first && !last) {
    const size_t one_end = farthest_from(index_of(network_.segments.front().between[0]));
    first = std::min(one_end, farthest_from(one_end));
  }
  if (!first) first = farthest_from(*last);
  if (!last) last = farthest_from(*first);
  Hops path = graph_.cheapest_path(*first, *last, [&](Hop hop) { return cost_of(hop); });
  if (path.empty()) throw InputError(fmt::format("no segments join '{}' to '{}'", name(*first), name(*last)));
  return path;
}

}  // namespace shortpipe::lab
