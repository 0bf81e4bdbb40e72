#include <fmt/core.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <memory>
#include <sstream>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "cli/command.hpp"
#include "config/load.hpp"
#include "config/values.hpp"
#include "lab/exec.hpp"
#include "lab/results.hpp"
#include "lab/scenarios.hpp"

namespace shortpipe::cli {
namespace {

struct Options {
  std::string file;
  std::string modes;
  std::string direction;
  std::string from;
  std::string to;
  std::string duration = "13s";
  std::string open = "confirmed";
  std::string seed = "1";
  std::string log_level = "info";
  std::string command;
  bool json = false;
};

template <class Parser>
auto parse_option(const char* name, const std::string& text, const Parser& parser) {
  try {
    return parser(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
}

std::vector<lab::Method> parse_methods(const std::string& text) {
  std::vector<lab::Method> methods;
  std::istringstream names(text);
  for (std::string name; std::getline(names, name, ',');) {
    const auto* found = std::ranges::find(lab::kMethodNames, name);
    if (found == lab::kMethodNames.end())
      throw InputError(fmt::format("'{}' is not direct, split or tunnel", name));
    const auto method = static_cast<lab::Method>(found - lab::kMethodNames.begin());
    if (std::ranges::count(methods, method) == 0) methods.push_back(method);
  }
  return methods;
}

Duration parse_run_length(const std::string& text) {
  const Duration duration = parse_duration(text);
  if (duration < 1s || duration > 1h) throw InputError("give 1s to 3600s");
  return duration;
}

lab::Settings settings_of(const Options& options) {
  const auto parse_seed = [](const std::string& text) { return config::parse_count(text, 0, 1'000'000'000); };
  return {.duration = parse_option("--duration", options.duration, parse_run_length),
          .open = config::parse_opening(options.open),
          .seed = parse_option("--seed", options.seed, parse_seed),
          .log_level = options.log_level};
}

void introduce(const lab::Results& results) {
  const std::vector<size_t>& path = results.layout.path();
  const std::vector<config::LabLink> links = results.layout.path_links();
  for (size_t hop = 0; hop < links.size(); ++hop) {
    fmt::print(stderr, "{} - {}: {}\n", results.layout.name(path[hop]), results.layout.name(path[hop + 1]),
               lab::describe_link(links[hop]));
  }
  fmt::print(stderr, "Each figure is one CUBIC flow of {}, read at the receiver after the first {}.\n",
             to_string(results.settings.duration), to_string(results.settings.warm_up()));
  if (!results.buffers_forced) {
    fmt::print(stderr, "In a user namespace, socket buffers cannot be forced. Run as root for full speed.\n");
  }
  fmt::print(stderr, "\n");
}

int run_lab(const Options& options) {
  const bool executes = !options.command.empty();
  const std::string modes = !options.modes.empty() ? options.modes
                            : executes             ? "split"
                                                   : "direct,split,tunnel";
  const std::vector<lab::Method> methods = parse_option("--mode", modes, parse_methods);
  if (executes && (methods.size() > 1 || options.json || !options.direction.empty())) {
    throw InputError("--exec takes one mode, and no --direction or --json");
  }
  const config::Network network = options.file.empty()
                                      ? lab::default_scenario()
                                      : config::load_network(options.file, config::Purpose::kLab);
  lab::Results results{options.file.empty() ? "noisy" : options.file,
                       lab::Layout(network, options.from, options.to), settings_of(options)};

  lab::prepare_machine();
  if (executes)
    return lab::execute(lab::Rig(results.layout, methods.front(), results.settings), options.command);

  results.buffers_forced = lab::can_force_buffers();
  introduce(results);
  for (const lab::Method method : methods) {
    for (const bool reverse : {false, true}) {
      if (options.direction == (reverse ? "forward" : "reverse")) continue;
      results.measurements.push_back(
          lab::measure(results.layout, method, reverse, results.settings, name_of(method)));
    }
  }
  fmt::print(stderr, "\n");
  fmt::print("{}",
             options.json ? boost::json::serialize(lab::to_json(results)) + "\n" : lab::to_table(results));

  // A direct path too bad for iperf3 to start on is a finding, not a fault.
  const auto failed = [](const lab::Measurement& measured) {
    return !measured.goodput && measured.method != lab::Method::kDirect;
  };
  return std::ranges::any_of(results.measurements, failed) ? kExitFailure : 0;
}

}  // namespace

void define_lab(Command& command) {
  const auto options = std::make_shared<Options>();
  command.describe("Measure a network on emulated links, with and without shortpipe");
  command.option("file", options->file, "A network file (default: the noisy scenario)");
  command.flag("--json", options->json, "Print JSON in place of the table");
  command.option("--mode", options->modes,
                 "Some of direct,split,tunnel (default: all, or split with --exec)");
  command.option("--direction", options->direction, "Which way to send (default: both)",
                 {.choices = {"forward", "reverse", "both"}});
  command.option("--duration", options->duration, "Of each transfer (default: 13s)");
  command.option("--from", options->from, "The node at which the measured path starts");
  command.option("--to", options->to, "The node at which it ends");
  command.option("--open", options->open, "How split flows open (default: confirmed)",
                 {.choices = {"confirmed", "early"}});
  command.option("--seed", options->seed, "Of the links' losses (default: 1)");
  command.option("--log-level", options->log_level, "Of the daemons (default: info)");
  command.option("--exec", options->command, "Run this shell command on the network, and measure nothing");
  command.action([options] { return run_lab(*options); });
}

}  // namespace shortpipe::cli
