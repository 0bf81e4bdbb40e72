#include "tunnel/mesh/sites.hpp"

#include <ranges>

namespace shortpipe::tunnel {

// Routers hear nothing of a gap shorter than this, such as a hand-over's.
constexpr Duration kReachHoldDown = 1s;
// A process that has taken over needs this long, at worst, to have all of its routes back.
constexpr Duration kReachAfterHandover = 5s;
// To that of an edge's absence, a successor's dials add some round trips.
constexpr Duration kAbsence = 1500ms;
constexpr int kRoundTripsOfAbsence = 6;

NodeId Sites::pick(const Place& place, uint64_t hash) {
  if (place.nodes.size() == 1) return place.nodes.front();
  const auto rank = [&](NodeId node) {
    if (!mesh_.router().reaches(node)) return std::tuple(false, false, false, uint64_t{0});
    const NodeState& state = *mesh_.topology().find(node);
    // By the highest hash, so that a node that comes or goes moves only its own share.
    return std::tuple(
        true, is_up(node), !state.leaving,
        place.spreads ? hash_of({hash, static_cast<uint32_t>(node)}) : uint64_t{state.has(kHoldsVirtualIp)});
  };
  return *std::ranges::max_element(place.nodes, {}, rank);
}

std::optional<NodeId> Sites::next_partner(const Place& place, bool may_be_leaving) {
  const size_t own = std::ranges::find(place.nodes, mesh_.router().self()) - place.nodes.begin();
  for (size_t step = 1; step < place.nodes.size(); ++step) {
    const NodeId node = place.nodes[(own + step) % place.nodes.size()];
    if (is_up(node) && (may_be_leaving || !mesh_.topology().find(node)->leaving)) return node;
  }
  return std::nullopt;
}

bool Sites::tick() {
  follow_replacements();
  return follow_reach();
}

bool Sites::follow_reach() {
  if (!context_.settings.follows_reach) return std::exchange(within_reach_, std::nullopt).has_value();
  for (const auto& [node, state] : mesh_.topology().states()) {
    if (is_up(node)) counts_until_[node] = context_.now + kReachHoldDown;
  }
  std::erase_if(counts_until_, [this](const auto& entry) { return entry.second < context_.now; });
  const auto nodes = std::views::keys(counts_until_);
  const std::set<NodeId> now(nodes.begin(), nodes.end());
  return std::exchange(within_reach_, now) != now;
}

void Sites::follow_replacements() {
  replaced_.clear();
  std::map<NodeId, Time> before = std::exchange(missed_since_, {});
  if (!addresses_.has_sites()) return;
  for (const auto& [edge, state] : mesh_.topology().states()) {
    const Place& site = addresses_.site_of(edge);
    if (site.nodes.size() < 2 || edge == mesh_.router().self() || is_up(edge)) continue;
    const auto partner = std::ranges::find_if(site.nodes, [this](NodeId node) { return is_up(node); });
    if (partner == site.nodes.end()) continue;
    const Time since = missed_since_[edge] = before.try_emplace(edge, context_.now).first->second;
    const Duration rtt =
        mesh_.topology().follow(mesh_.router().self(), mesh_.router().peek(*partner).value()).min_rtt;
    if (context_.now - since > kAbsence + kRoundTripsOfAbsence * rtt) replaced_.insert(edge);
  }
}

void Sites::describe(ParcelWriter& parcel) const {
  std::vector<NodeId> nodes;
  for (const auto& [node, state] : mesh_.topology().states()) {
    if (counts_until_.contains(node) || mesh_.router().reaches(node)) nodes.push_back(node);
  }
  parcel.add(Record::kReach, nodes);
}

void Sites::resume(const Record& record) {
  if (record.kind != Record::kReach) return;
  std::vector<NodeId> nodes;
  record.read(nodes);
  for (const NodeId node : nodes) counts_until_[node] = context_.now + kReachAfterHandover;
}

}  // namespace shortpipe::tunnel
