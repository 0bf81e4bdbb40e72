#include "tools/probe/trace.hpp"

#include <algorithm>
#include <map>

namespace shortpipe::tools::probe {

// The first also opens the flow, and any one may meet a loss.
constexpr unsigned kQuestions = 3;
// A full bond, and as many paths again that have left it. Each takes one of the far edge's calls.
constexpr size_t kMaxTracedPaths = 16;

Trace::Trace(Station& station, Reply& reply, tunnel::NodeId destination, Paths paths)
    : reply_(reply),
      result_{.destination = station.node.name_of(destination), .of_bond = paths == Paths::kBond},
      timer_(station.loop) {
  const tunnel::NetworkSnapshot network = station.node.network();
  if (result_.of_bond) {
    add_bond(station, destination, network);
  } else {
    add_path(station, steps_to(station.node, destination));
  }
  start(station, destination, network);
}

Trace::Trace(Station& station, Reply& reply, const Attempt& attempt) : reply_(reply), timer_(station.loop) {
  tunnel::Node& node = station.node;
  result_.attempt = attempt;
  const tunnel::Ruling& ruling = result_.ruling =
      node.rule_on(attempt.protocol, attempt.source, attempt.destination, node.id());
  const tunnel::NodeId destination = ruling.exit.value_or(node.id());
  result_.destination = node.name_of(destination);
  if (ruling.verdict != tunnel::Ruling::kCarried || destination == node.id()) {
    add_path(station, {});
  } else {
    add_path(station, ruling.route ? steps_along(*ruling.route, node.follow(*ruling.route).nodes)
                                   : steps_to(node, destination));
  }
  start(station, destination, node.network());
}

void Trace::start(Station& station, tunnel::NodeId destination, const tunnel::NetworkSnapshot& network) {
  std::map<tunnel::NodeId, uint64_t> files{{station.node.id(), station.node.settings().file_digest}};
  for (const tunnel::PeerSnapshot& peer : station.node.peers()) files[peer.id] = peer.file_digest;
  const PathNames names(network);
  for (TracedPath& path : result_.paths) {
    path.use.to = result_.destination;
    path.use.path = names.follow(path.stops[0].name, path.use.route);
    for (TracedPath::Stop& stop : path.stops) {
      stop.metered = names.is_metered(stop.segment);
      if (const auto file = files.find(tunnel::node_id(stop.name)); file != files.end())
        stop.file_digest = file->second;
    }
    if (path.use.up && !path.use.route.empty() && (!result_.seal || path.use.route.size() > 1))
      result_.seal = station.node.seal_on(path.use.route, destination);
  }
  tick();
}

void Trace::add_bond(Station& station, tunnel::NodeId destination, const tunnel::NetworkSnapshot& network) {
  tunnel::Node& node = station.node;
  result_.far_edge_bonds = !runs_older_release(node, destination);
  for (const tunnel::Route& route : node.paths_to(destination))
    add_path(station, steps_along(route, node.follow(route).nodes)).in_bond = true;
  if (result_.paths.empty()) add_path(station, steps_to(node, destination));

  // Those that carried traffic lately are traced too, so that a path that has left the bond says why.
  for (const PathUse& use : uses_of_paths(node.snapshot(), network)) {
    if (use.to != result_.destination) continue;
    const auto traced =
        std::ranges::find(result_.paths, use.route, [](const TracedPath& path) { return path.use.route; });
    if (traced != result_.paths.end()) {
      traced->use = use;
    } else if (use.path.nodes.size() > use.route.size() && result_.paths.size() < kMaxTracedPaths) {
      std::vector<tunnel::NodeId> nodes(use.path.nodes.size());
      std::ranges::transform(use.path.nodes, nodes.begin(), tunnel::node_id);
      add_path(station, steps_along(use.route, nodes)).use = use;
    }
  }
}

TracedPath& Trace::add_path(Station& station, const std::vector<Step>& steps) {
  TracedPath& path = result_.paths.emplace_back();
  std::list<Contact>& contacts = contacts_.emplace_back();
  path.stops.push_back({.name = station.node.name_of(station.node.id())});
  contacts.emplace_back(station, tunnel::Route());
  tunnel::Route& so_far = path.use.route;
  for (const Step& step : steps) {
    path.stops.push_back({.name = station.node.name_of(step.node),
                          .segment = step.segment,
                          .label = station.node.label_of(step.segment)});
    so_far.push_back(step.segment);
    if (station.node.follow(so_far).up) contacts.emplace_back(station, so_far);
  }
  path.reached = contacts.size();
  path.use.up = path.reached == path.stops.size();
  return path;
}

void Trace::tick() {
  bool waiting = false;
  size_t index = 0;
  for (std::list<Contact>& contacts : contacts_) waiting = ask(result_.paths[index++], contacts) || waiting;
  ++rounds_;
  if (!waiting) return reply_.finish(describe_trace(result_));
  timer_.start(kAskInterval, [this] { tick(); });
}

bool Trace::ask(TracedPath& path, std::list<Contact>& contacts) const {
  std::vector<TracedPath::Stop>& stops = path.stops;
  bool waiting = false;
  size_t place = 0;
  for (Contact& contact : contacts) {
    TracedPath::Stop& stop = stops[place++];
    for (Contact::Answer& answer : contact.take()) {
      stop.round_trips.push_back(answer.round_trip);
      stop.reading = std::move(answer.reading);
    }
    if (rounds_ < kQuestions) {
      Question question;
      if (place > 1) question.watch.push_back(stop.segment);
      if (place < stops.size()) question.watch.push_back(stops[place].segment);
      if (place == stops.size() && place > 1) question.attempt = result_.attempt;
      contact.ask(question);
    }
    if (stop.round_trips.size() == kQuestions) continue;
    stop.failure = contact.failure();
    waiting = waiting || !stop.failure;
  }
  return waiting;
}

}  // namespace shortpipe::tools::probe
