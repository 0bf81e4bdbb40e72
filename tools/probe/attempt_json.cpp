#include "tools/probe/attempt_json.hpp"

#include <fmt/core.h>

#include <boost/json/value.hpp>

#include "config/values.hpp"

namespace shortpipe::tools::probe {
namespace {

namespace json = boost::json;
using Stop = TracedPath::Stop;
using tunnel::Ruling;

struct Obstacle {
  const Stop& at;
  std::string why;
};

std::optional<Obstacle> obstacle_in(const Ruling& ruling, const Attempt& attempt, const Stop& at,
                                    const Stop& entry) {
  const std::string destination = to_string(attempt.destination.address);
  switch (ruling.verdict) {
    case Ruling::kCarried:
      return std::nullopt;
    case Ruling::kNotItsDestination:
      return Obstacle{at, &at == &entry
                              ? fmt::format("no node of its file serves {}", destination)
                              : fmt::format("its file does not say that it serves {}", destination)};
    case Ruling::kNotItsSource:
      return Obstacle{at, fmt::format("its file does not say that {} is behind {}",
                                      to_string(attempt.source.address), entry.name)};
    case Ruling::kRejected:
      return Obstacle{at, fmt::format("the rule on line {} of its file rejects it",
                                      ruling.lines.empty() ? 0 : ruling.lines[0])};
  }
  return Obstacle{at, "it refuses it"};  // a newer node's reason
}

std::optional<Obstacle> first_obstacle(const TraceResult& trace) {
  const TracedPath& path = trace.paths.at(0);
  const Stop& entry = path.stops.front();
  const Stop& exit = path.stops.back();
  if (auto own = obstacle_in(trace.ruling, *trace.attempt, entry, entry)) return own;
  if (exit.name != trace.destination)
    return Obstacle{entry, "its file has no segments that lead to " + trace.destination};
  if (path.reached < path.stops.size())
    return Obstacle{path.stops[path.reached - 1],
                    fmt::format("its segment to {} is down", path.stops[path.reached].name)};
  if (exit.failure) return Obstacle{exit, *exit.failure};
  return exit.reading.ruling ? obstacle_in(*exit.reading.ruling, *trace.attempt, exit, entry) : std::nullopt;
}

}  // namespace

json::object describe_attempt(const TraceResult& trace) {
  const Attempt& attempt = trace.attempt.value();
  const Ruling& ruling = trace.ruling;
  const bool is_carried = ruling.verdict == Ruling::kCarried;
  const auto if_carried = [&](std::string_view text) { return is_carried ? json::value(text) : nullptr; };
  const std::optional<Obstacle> obstacle = first_obstacle(trace);
  const std::vector<Stop>& stops = trace.paths.at(0).stops;
  return {{"protocol", config::name_of_protocol(attempt.protocol)},
          {"source", to_string(attempt.source.address)},
          {"destination", attempt.destination.port != 0 ? to_string(attempt.destination)
                                                        : to_string(attempt.destination.address)},
          {"served_by", ruling.exit ? json::value(trace.destination) : nullptr},
          {"rule_lines", json::array(ruling.lines.begin(), ruling.lines.end())},
          {"mode", if_carried(config::kModeNames[static_cast<size_t>(ruling.mode)])},
          {"class", if_carried(ruling.traffic_class)},
          {"paths", if_carried(config::kPathsNames[static_cast<size_t>(ruling.paths)])},
          {"far_edge_asked", stops.size() == 1 || stops.back().reading.ruling.has_value()},
          {"stops_at", obstacle ? json::value(obstacle->at.name) : nullptr},
          {"why", obstacle ? json::value(obstacle->why) : nullptr}};
}

}  // namespace shortpipe::tools::probe
