#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <filesystem>
#include <memory>
#include <sstream>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/load.hpp"
#include "config/values.hpp"
#include "lab/exec.hpp"
#include "lab/link_model.hpp"
#include "lab/link_text.hpp"
#include "lab/report.hpp"
#include "lab/scenarios.hpp"
#include "lab/sweep.hpp"

namespace shortpipe::cli {
namespace {

struct Options {
  std::string file;
  std::string modes;
  std::string paths;
  std::string direction;
  std::string from;
  std::string to;
  std::string duration = "13s";
  std::string transport;
  std::string congestion;
  std::string fec;
  std::string open = "confirmed";
  std::string seed = "1";
  std::string log_level = "info";
  std::string command;
  std::string report;
  std::string picture;
  bool ipv6 = false;
  bool json = false;
  bool sweep = false;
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
    if (found == lab::kMethodNames.end()) throw InputError(quote(name) + " is not direct, split or tunnel");
    const auto method = static_cast<lab::Method>(found - lab::kMethodNames.begin());
    if (std::ranges::count(methods, method) == 0) methods.push_back(method);
  }
  return methods;
}

// One entry with no value leaves the choice to the file's rules.
std::vector<std::optional<Paths>> parse_path_choices(const std::string& text) {
  if (text.empty()) return {std::nullopt};
  std::vector<std::optional<Paths>> choices;
  std::istringstream names(text);
  for (std::string name; std::getline(names, name, ',');) {
    const std::optional paths = config::parse_paths(name);
    if (std::ranges::count(choices, paths) == 0) choices.push_back(paths);
  }
  return choices;
}

Duration parse_run_length(const std::string& text) {
  const Duration duration = parse_duration(text);
  if (duration < 1s || duration > 1h) throw InputError("give 1s to 3600s");
  return duration;
}

lab::Settings settings_of(const Options& options) {
  const auto parse_seed = [](const std::string& text) { return config::parse_count(text, 0, 1'000'000'000); };
  // Once inside the sandbox, this link may name a mount that is no longer there.
  return {.program = std::filesystem::read_symlink("/proc/self/exe"),
          .duration = parse_option("--duration", options.duration, parse_run_length),
          .open = config::parse_opening(options.open),
          .seed = parse_option("--seed", options.seed, parse_seed),
          .log_level = options.log_level,
          .sample_segments = !options.report.empty(),
          .paths = parse_path_choices(options.paths).front()};
}

void introduce(const lab::Results& results) {
  const lab::Layout& layout = results.layout;
  const lab::Graph& graph = layout.graph();
  const bool several = layout.has_several_paths();
  for (const lab::Hop hop : several ? layout.all_hops() : layout.path_hops()) {
    fmt::print(stderr, "{}\n",
               lab::describe_link(layout.name(graph.from(hop)),
                                  several ? layout.far_end_of(hop) : layout.name(graph.to(hop)),
                                  {graph.link(hop), graph.link(hop.reversed())}));
  }
  fmt::print(stderr, "{}\n\n", lab::describe_conditions(results));
}

// Checked before minutes are spent. The ending keeps a slip from overwriting a key or a network file.
void check_output(const char* option, const std::filesystem::path& file, std::string_view ending) {
  if (file.empty()) return;
  if (lower_case(file.extension().string()) != ending) {
    throw InputError(fmt::format("{}: give a file name that ends in {}", option, ending));
  }
  const bool writable = exists(file) ? !is_directory(file) && access(file.c_str(), W_OK) == 0
                                     : access((absolute(file).parent_path() / ".").c_str(), W_OK) == 0;
  if (!writable) throw InputError(fmt::format("{}: cannot write {}", option, printable(file.string())));
}

std::vector<lab::Method> check_options(const Options& options) {
  check_output("--report", options.report, ".html");
  check_output("--picture", options.picture, ".svg");
  if (options.sweep && !(options.modes + options.direction).empty()) {
    throw InputError("--sweep measures split mode one way, and takes no --mode or --direction");
  }
  if (options.sweep && !(options.transport + options.congestion + options.fec).empty())
    throw InputError("--sweep sets up its own segments, and takes no --transport, --congestion or --fec");
  if (options.sweep && !options.paths.empty())
    throw InputError("--sweep cuts one path, and takes no --paths");
  if (parse_option("--paths", options.paths, parse_path_choices).size() > 1 && !options.command.empty())
    throw InputError("--exec takes one value of --paths");
  std::vector<lab::Method> methods = parse_option("--mode", options.modes, parse_methods);
  if (options.command.empty()) return methods.empty() ? parse_methods("direct,split,tunnel") : methods;
  if (methods.size() > 1 || options.json || options.sweep ||
      !(options.direction + options.report + options.picture).empty()) {
    throw InputError("--exec takes one mode, and no --direction, --json, --report, --picture or --sweep");
  }
  return {methods.empty() ? lab::Method::kSplit : methods.front()};
}

void override_sending(config::Segment& segment, size_t end, const Options& options) {
  config::Sending& sending = segment.sent_by[end];
  if (segment.transport == Transport::kTcp) sending.fec = {};
  if (!options.fec.empty()) sending.fec = parse_option("--fec", options.fec, config::parse_fec);
  if (segment.transport == Transport::kTcp && sending.fec.repairs > 0)
    throw InputError("--fec: only packets on QUIC get repairs; add --transport auto, mixed or quic");

  if (!options.congestion.empty())
    sending.congestion = parse_option("--congestion", options.congestion, config::parse_algorithm);
  if (sending.congestion == "auto") sending.congestion.reset();
  if (segment.transport == Transport::kQuic && !quic_has(sending.congestion.value_or("bbr")))
    throw InputError(fmt::format("QUIC has no {}; give --congestion one of: auto, {}",
                                 quote(*sending.congestion), fmt::join(kQuicAlgorithms, ", ")));
  if (sending.congestion != kFixedRate || sending.rate) return;
  sending.rate = lab::mean_rate(segment.lab.value_or(config::TwoWayLink())[end]);
  if (!sending.rate)
    throw InputError(
        fmt::format("--congestion: fixed needs a rate, and segment {} has none, nor has its link",
                    fmt::join(segment.between, "-")));
}

config::Network overridden(config::Network network, const Options& options) {
  for (config::Segment& segment : network.segments) {
    const Transport in_file = segment.transport;
    if (!options.transport.empty()) {
      segment.transport = config::parse_transport(options.transport);
    } else if (in_file == Transport::kAuto && !options.congestion.empty() &&
               lower_case(options.congestion) != "auto") {
      segment.transport = Transport::kTcp;  // as in a file
    }
    for (config::Sending& sending : segment.sent_by) {
      if (sending.fec == default_fec(in_file)) sending.fec = default_fec(segment.transport);
    }
    for (const size_t end : {0, 1}) override_sending(segment, end, options);
    if (!options.ipv6) continue;
    if (!segment.lab) segment.lab = config::TwoWayLink();
    for (config::LabLink& direction : *segment.lab) direction.ipv6 = true;
  }
  return network;
}

lab::Results plan(const Options& options) {
  const config::Network network = !options.file.empty()
                                      ? config::load_network(options.file, config::Purpose::kLab)
                                  : options.sweep ? lab::sweep_scenario()
                                                  : lab::noisy_scenario();
  lab::Layout layout(overridden(network, options), options.from, options.to);
  if (options.sweep) layout = lab::Layout(lab::cut_path(lab::whole_path(layout), {}), "", "");
  const char* built_in = options.sweep ? "sweep" : "noisy";
  return {options.file.empty() ? built_in : options.file, layout, settings_of(options)};
}

std::vector<lab::Measurement> compare(const lab::Results& results, const std::vector<lab::Method>& methods,
                                      const Options& options) {
  std::vector<lab::Measurement> measurements;
  lab::Settings settings = results.settings;
  for (const lab::Method method : methods) {
    for (const std::optional<Paths> paths : parse_path_choices(options.paths)) {
      settings.paths = paths;
      if (options.direction != "reverse")
        measurements.push_back(lab::measure(results.layout, method, false, settings));
      if (options.direction != "forward")
        measurements.push_back(lab::measure(results.layout, method, true, settings));
      if (method == lab::Method::kDirect) break;  // plain routing has one path
    }
  }
  return measurements;
}

int run_lab(const Options& options) {
  const std::vector<lab::Method> methods = check_options(options);
  lab::Results results = plan(options);
  lab::prepare_machine();
  if (!options.command.empty()) {
    return lab::execute(lab::Rig(results.layout, methods.front(), results.settings), results.settings,
                        options.command);
  }

  results.buffers_forced = lab::can_force_buffers();
  introduce(results);
  results.measurements = options.sweep ? lab::sweep(lab::whole_path(results.layout), results.settings)
                                       : compare(results, methods, options);
  fmt::print(stderr, "\n");
  fmt::print("{}",
             options.json ? boost::json::serialize(lab::to_json(results)) + "\n" : lab::to_table(results));
  if (!options.report.empty()) os::write_file(options.report, lab::to_page(results));
  if (!options.picture.empty()) os::write_file(options.picture, lab::to_picture(results));

  // A direct path too bad for iperf3 to start on is a finding, not a fault.
  const auto failed = [](const lab::Measurement& measured) {
    return !measured.goodput && measured.method != lab::Method::kDirect;
  };
  return std::ranges::any_of(results.measurements, failed) ? kExitFailure : 0;
}

}  // namespace

void define_lab(Command& command) {
  const auto options = std::make_shared<Options>();
  command.describe("Measure a network on emulated links, with and without shortpipe",
                   "shortpipe lab examples/noisy.yaml --report report.html");
  command.option("file", options->file, "A network file (default: the noisy scenario)");
  command.flag("--json", options->json, "Print JSON in place of the table");
  command.option("--report", options->report, "Also write a page of charts to this .html file");
  command.option("--picture", options->picture, "Also write the page's main picture to this .svg file");
  command.flag("--sweep", options->sweep,
               "Cut the path into 1, 2, 3 and 6 segments, with CUBIC and with auto");
  command.option("--mode", options->modes,
                 "Some of direct,split,tunnel (default: all, or split with --exec)");
  command.option("--paths", options->paths, "Some of best,bond,duplicate (default: as the file's rules say)");
  command.option("--direction", options->direction, "Which way to send (default: both)",
                 {.choices = {"forward", "reverse", "both"}});
  command.option("--duration", options->duration, "Of each transfer (default: 13s)");
  command.option("--from", options->from, "The node at which the measured path starts");
  command.option("--to", options->to, "The node at which it ends");
  command.option("--open", options->open, "How split flows open (default: confirmed)",
                 {.choices = {"confirmed", "early"}});
  command.option("--transport", options->transport, "For every segment, in place of the file's",
                 {.choices = {"auto", "tcp", "quic", "mixed"}});
  command.option("--congestion", options->congestion, "Likewise; fixed takes each link's rate");
  command.option("--fec", options->fec, "Likewise");
  command.flag("--ipv6", options->ipv6, "Give the nodes and hosts IPv6 addresses, in place of IPv4");
  command.option("--seed", options->seed, "Of the links' losses, jitter and reordering (default: 1)");
  command.option("--log-level", options->log_level, "Of the daemons (default: info)");
  command.option("--exec", options->command, "Run this shell command on the network, and measure nothing");
  command.action([options] { return run_lab(*options); });
}

}  // namespace shortpipe::cli
