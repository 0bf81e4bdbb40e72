#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <memory>

#include "base/table.hpp"
#include "cli/option.hpp"
#include "cli/paths_text.hpp"
#include "cli/query.hpp"
#include "tools/probe/run_length.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

struct Options {
  std::string node;
  std::string duration = "4s";
  std::string paths;
  std::string socket;
  bool json = false;
  bool watch = false;
};

std::string stretch_of(const json::value& run) { return text_at(run, "from") + " → " + text_at(run, "to"); }

std::string title_of_load(const json::value& progress) {
  const json::value* path = progress.as_object().if_contains("path");
  if (path == nullptr) return stretch_of(progress);
  if (!path->is_null()) return title_of_path(*path);
  return stretch_of(progress) + (progress.at("bonded").as_bool() ? ", bonded" : "");
}

// A terminal also gets the rate so far. The cursor goes back, so that whatever comes next starts a line.
void show_progress(const json::value& progress) {
  const std::string line =
      fmt::format("[{}/{}] {}: {}", progress.at("run").to_number<int>(), progress.at("runs").to_number<int>(),
                  title_of_load(progress), rate_at(progress, "goodput_bps"));
  const bool done = progress.at("done").as_bool();
  if (isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "{}\033[K{}", line, done ? '\n' : '\r');
  } else if (done) {
    fmt::print(stderr, "{}\n", line);
  }
}

TableRow row_of(const char* kind, const json::value& run, const std::string& title = "") {
  return {kind,
          title.empty() ? stretch_of(run) : title,
          rate_at(run, "goodput_bps"),
          milliseconds_at(run, "idle_rtt_ms"),
          milliseconds_at(run, "loaded_rtt_ms"),
          milliseconds_at(run, "worst_rtt_ms"),
          percent_at(run, "loss"),
          text_at(run.at("bottleneck"), "limit")};
}

std::string explain(const json::value& run) {
  const json::value& bottleneck = run.at("bottleneck");
  const std::string limit = text_at(bottleneck, "limit");
  const json::array& place = bottleneck.at("place").as_array();
  const std::string where = place.size() == 1 ? fmt::format("at {}", place.front().as_string().c_str())
                                              : fmt::format("on {} → {}", place.front().as_string().c_str(),
                                                            place.back().as_string().c_str());
  const std::string cause = limit == "cpu" ? "CPU" : limit == "loss" ? limit : "the " + limit;
  const std::string finding =
      limit == "unknown" ? "showed no limit" : fmt::format("is limited by {} {}", cause, where);
  return fmt::format("\n{} {}: {}.\n{}\n", stretch_of(run), finding, text_at(bottleneck, "reason"),
                     text_at(bottleneck, "advice"));
}

std::string table_of_shares(const json::value& test) {
  std::vector<TableRow> rows{{"IN THE BOND", "SENDING"}};
  for (const char* direction : {"forward", "reverse"}) {
    for (const json::value& share : list_at(test.at(direction), "shares"))
      rows.push_back({title_of_path(share), rate_and_share(share, "sending")});
  }
  return rows.size() > 1 ? '\n' + format_table(rows) : "";
}

std::string render(const json::value& test) {
  const json::array& paths = list_at(test, "paths");
  const char* whole = paths.empty() ? "chain" : "bond";
  std::vector<TableRow> rows{{"TEST", "DIRECTION", "GOODPUT", "IDLE RTT", "LOADED", "WORST", "LOSS", "LIMIT"},
                             row_of(whole, test.at("forward")),
                             row_of(whole, test.at("reverse"))};
  if (const json::array& segments = test.at("segments").as_array(); segments.size() > 1) {
    for (const json::value& segment : segments) {
      rows.push_back(row_of("segment", segment.at("forward")));
      rows.push_back(row_of("segment", segment.at("reverse")));
    }
  }
  for (json::value path : paths) {
    rows.push_back(row_of("path", path.at("forward"), title_of_path(path)));
    json::array& chain = path.at("chain").as_array();
    std::reverse(chain.begin(), chain.end());
    rows.push_back(row_of("path", path.at("reverse"), title_of_path(path)));
  }
  const char* cost = paths.empty() && is_metered(test) ? "The chain has a metered segment\n" : "";
  return format_table(rows) + cost + notes_on_older_nodes(test) + table_of_shares(test) +
         explain(test.at("forward")) + explain(test.at("reverse"));
}

int speedtest(const Options& given) {
  const Duration length = parse_option("--duration", given.duration, tools::probe::parse_run_length);
  const std::string request = fmt::format("{} {}us", request_for("speedtest", given.paths), length.count());
  for (;; sleep(1)) {
    const json::value result = ask_about(given.node, request, given.socket, show_progress);
    fmt::print(stderr, "\n");
    if (!show(given.json ? json::serialize(result) + '\n' : render(result), given.watch, given.json))
      return 0;
  }
}

}  // namespace

void define_speedtest(Command& command) {
  const auto given = std::make_shared<Options>();
  command.describe("Measure the chain to another node and each of its segments, and name the bottleneck",
                   "shortpipe speedtest tokyo");
  command.option("NODE", given->node, "The node at the other end", {.required = true});
  command.option("--duration", given->duration, "Of each load, from 1s to 60s (default: 4s)");
  define_paths(command, given->paths, "With bond, load each path alone, and then all of them at once");
  command.flag("--json", given->json, "Print JSON, one document a line");
  command.flag("--watch", given->watch, "Test again and again, until interrupted");
  define_socket(command, given->socket);
  command.action([given] { return speedtest(*given); });
}

}  // namespace shortpipe::cli
