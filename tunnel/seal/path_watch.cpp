#include "tunnel/seal/path_watch.hpp"

namespace shortpipe::tunnel {
namespace {

// A route is shunned at its third strike, unless one was this long after the last. A burst of bad frames is
// one.
constexpr unsigned kStrikes = 3;
constexpr Duration kStrikeMemory = 1min;
// It doubles each time.
constexpr Duration kFirstShun = 1min;
constexpr Duration kLongestShun = 1h;
constexpr Duration kBurst = 300ms;
// Repairs that follow each other get rarer, or their copies would crowd out what is new.
constexpr unsigned kMostDoublings = 5;

}  // namespace

PathWatch::Entry* PathWatch::enter(const Route& route, NodeId edge) {
  if (entries_.size() >= kMaxWatchedRoutes && !entries_.contains(route)) {
    // The longest is the likeliest to be made up.
    const auto longest =
        std::ranges::max_element(entries_, {}, [](const auto& entry) { return entry.first.size(); });
    if (longest->first.size() <= route.size()) return nullptr;
    mesh_.doubts().forget(longest->first);
    entries_.erase(longest);
  }
  Entry& entry = entries_[route];
  entry.edge = edge;
  entry.troubled_at = context_.now;
  return &entry;
}

void PathWatch::on_bad_frame(const Route& route, NodeId edge, Fault fault) {
  Entry* const entry = enter(route, edge);
  if (entry == nullptr) return;
  entry->has_dropped = entry->has_dropped || fault.is_loss;
  if (fault.is_to_blame && context_.now - entry->struck_at >= kBurst) strike(route, *entry);
}

void PathWatch::strike(const Route& route, Entry& entry) {
  const Time now = context_.now;
  entry.strikes = now - std::exchange(entry.struck_at, now) < kStrikeMemory ? entry.strikes + 1 : 1;
  if (entry.strikes < kStrikes) return;
  shun(route, entry);
  complain(route, entry, false);
}

void PathWatch::on_complaint(NodeId edge, const Complaint& complaint) {
  const Route& route = complaint.route;
  if (route.size() < 2) return;
  Entry* const entry = mesh_.end_of(route) == edge ? enter(route, edge) : nullptr;
  if (entry == nullptr) return;
  entry->must_repeat = entry->must_repeat || complaint.has_lost;
  if (complaint.is_shunned) shun(route, *entry);
}

void PathWatch::tick() {
  const Time now = context_.now;
  for (auto next = entries_.begin(); next != entries_.end();) {
    auto& [route, entry] = *next;
    if (entry.has_dropped || entry.must_repeat) repair(route, entry);
    if (entry.shunned_until && now >= *entry.shunned_until) {
      entry.shunned_until.reset();
      mesh_.doubts().set_shunned(route, false);
    }
    const bool is_over = now - entry.troubled_at > 2 * kLongestShun;
    if (is_over) mesh_.doubts().forget(route);
    next = is_over ? entries_.erase(next) : std::next(next);
  }
}

// By the route itself, and by the best one if that is another.
bool PathWatch::complain(const Route& route, const Entry& entry, bool has_lost) {
  const Complaint complaint{route.reversed(), has_lost, entry.shunned_until.has_value()};
  if (!complain_(entry.edge, route, complaint)) return false;
  if (const std::optional<Route> best = mesh_.router().peek(entry.edge); best && best != route)
    complain_(entry.edge, *best, complaint);
  return true;
}

void PathWatch::repair(const Route& route, Entry& entry) {
  const Time now = context_.now;
  const Duration transit = mesh_.topology().follow(mesh_.router().self(), route).transit_time;
  const Duration pause = (kBurst + transit) * (1 << std::min(entry.repairs_in_a_row / 2, kMostDoublings));
  if (now - entry.repaired_at < pause) return;
  if (entry.has_dropped && complain(route, entry, true)) {
    entry.has_dropped = false;
    entry.must_repeat = true;
  }
  // By then its flows have timed out.
  if (now - entry.troubled_at > 2 * context_.settings.path_timeout) entry.has_dropped = false;
  if (!std::exchange(entry.must_repeat, false)) return;
  entry.repairs_in_a_row =
      now - std::exchange(entry.repaired_at, now) < 2 * pause ? entry.repairs_in_a_row + 1 : 0;
  mesh_.doubts().note_loss(route);
}

void PathWatch::shun(const Route& route, Entry& entry) {
  if (entry.shunned_until) return;
  entry.shunned_for = std::clamp(2 * entry.shunned_for, kFirstShun, kLongestShun);
  entry.shunned_until = context_.now + entry.shunned_for;
  mesh_.doubts().set_shunned(route, true);
  ++context_.counters.paths_shunned;
  if (notices_.allows(context_.now)) context_.notices.emplace_back(describe(route, entry));
}

ShunnedPath PathWatch::describe(const Route& route, const Entry& entry) const {
  return {route, mesh_.topology().follow(mesh_.router().self(), route).nodes,
          entry.shunned_until.value() - context_.now};
}

std::vector<ShunnedPath> PathWatch::shunned() const {
  std::vector<ShunnedPath> paths;
  for (const auto& [route, entry] : entries_) {
    if (entry.shunned_until) paths.push_back(describe(route, entry));
  }
  return paths;
}

}  // namespace shortpipe::tunnel
