#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <memory>

#include "base/quantity.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/option.hpp"
#include "config/load.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"
#include "lab/forecast.hpp"
#include "lab/results.hpp"
#include "lab/steering.hpp"
#include "lab/sweep.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

struct Options {
  std::string file;
  std::string from;
  std::string to;
  std::string rate;
  std::string rtt;
  std::string loss;
  std::string hops;
  std::string window;
  bool json = false;
};

struct Plan {
  lab::Layout layout;
  Bytes window;
  lab::Forecast forecast;                 // of the measured path
  std::optional<lab::BondForecast> bond;  // if there are others

  bool is_bonded() const { return bond && lab::paths_by_rules(layout) == Paths::kBond; }
  std::optional<Bytes> edge_memory() const { return is_bonded() ? bond->edge_memory : forecast.edge_memory; }
  const std::string& sender_of(lab::Hop hop) const { return layout.name(layout.graph().from(hop)); }
  const std::string& receiver_of(lab::Hop hop) const { return layout.name(layout.graph().to(hop)); }
};

config::Network network_of_flags(const Options& given) {
  if (given.rate.empty() || given.rtt.empty())
    throw InputError("give a network file, or a path such as --rate 1gbit --rtt 100ms --loss 0.5%");
  if (!(given.from + given.to).empty()) throw InputError("--from and --to name nodes of a network file");
  config::LabLink whole{
      .rate = parse_option("--rate", given.rate,
                           config::within(parse_rate, config::kMinLabRate, config::kMaxRate)),
      .rtt = parse_option("--rtt", given.rtt, config::within(parse_duration, 0us, config::kMaxLabDelay))};
  if (!given.loss.empty()) whole.loss = parse_option("--loss", given.loss, parse_percent);
  if (whole.loss >= 1) throw InputError("--loss: give less than 100%");
  const auto parse_hops = [](const auto& text) { return config::parse_count(text, 1, kMaxChainNodes - 1); };
  return lab::cut_path(whole,
                       {given.hops.empty() ? 1 : parse_option("--hops", given.hops, parse_hops), true});
}

config::Network network_of_file(const Options& given) {
  if (!(given.rate + given.rtt + given.loss + given.hops).empty())
    throw InputError("give a network file or --rate, --rtt, --loss and --hops, not both");
  return config::load_network(given.file, config::Purpose::kLab);
}

Plan make_plan(const Options& given) {
  const lab::Layout layout(given.file.empty() ? network_of_flags(given) : network_of_file(given), given.from,
                           given.to);
  const config::LabLink whole = lab::whole_path(layout);
  if (!whole.rate && whole.rtt == 0s) {
    throw InputError(printable(given.file) +
                     ": describe each segment's link, as in `lab: {rate: 1gbit, rtt: 50ms, loss: 0.3%}`");
  }
  Plan plan{.layout = layout, .window = lab::kStockWindow};
  if (!given.window.empty())
    plan.window = parse_option("--window", given.window, config::within(parse_size, 1_KiB, 1024_MiB));
  plan.forecast = lab::forecast(whole, layout.path_links(), plan.window);
  if (layout.has_several_paths()) plan.bond = lab::forecast_bond(layout, plan.window);
  return plan;
}

json::value number(std::optional<Rate> rate) {
  return rate ? json::value(static_cast<uint64_t>(rate->bits_per_second)) : nullptr;
}

json::value number(std::optional<Bytes> size) { return size ? json::value(size->count) : nullptr; }

json::object describe(const std::string& from, const std::string& to, const lab::LinkForecast& model) {
  return {{"from", from},
          {"to", to},
          {"rate_bps", number(model.rate)},
          {"rtt_ms", to_milliseconds(model.link.rtt)},
          {"loss", model.link.loss},
          {"bdp_bytes", number(model.bdp)},
          {"link_limit_bps", number(model.link_limit)},
          {"window_limit_bps", number(model.window_limit)},
          {"mathis_bps", number(model.mathis_bound)}};
}

json::object describe(const lab::Estimate& estimate) {
  return {{"goodput_bps", number(estimate.goodput)},
          {"limit", estimate.goodput ? json::value(estimate.limit) : nullptr}};
}

json::array describe(const Plan& plan, const lab::Hops& hops,
                     const std::vector<lab::SegmentForecast>& models) {
  json::array segments;
  for (size_t index = 0; index < hops.size(); ++index) {
    const lab::Hop hop = hops[index];
    json::object segment = describe(plan.sender_of(hop), plan.receiver_of(hop), models[index]);
    segment["buffer_bytes"] = number(models[index].buffer);
    const std::string& name = plan.layout.network().segments[hop.segment].name;
    if (plan.bond) segment["name"] = name.empty() ? json::value() : json::value(name);
    segments.push_back(std::move(segment));
  }
  return segments;
}

std::string as_json(const Plan& plan) {
  const auto& [layout, window, forecast, bond] = plan;
  const lab::Hops hops = layout.path_hops();
  json::object answer{
      {"window_bytes", window.count},
      {"path", describe(plan.sender_of(hops.front()), plan.receiver_of(hops.back()), forecast.path)},
      {"segments", describe(plan, hops, forecast.segments)},
      {"direct", describe(forecast.direct)},
      {"split_cubic", describe(forecast.split_cubic)},
      {"split_auto", describe(plan.is_bonded() ? bond->split_auto : forecast.split_auto)},
      {"edge_memory_bytes", number(plan.edge_memory())}};
  if (bond) {
    answer["bond"] = json::object{{"in_use", plan.is_bonded()},
                                  {"goodput_bps", number(bond->split_auto.goodput)},
                                  {"one_path_bps", number(forecast.split_auto.goodput)},
                                  {"paths", lab::describe_paths(layout, layout.bond())},
                                  {"segments", describe(plan, layout.all_hops(), bond->segments)}};
  }
  return json::serialize(answer) + '\n';
}

template <class Quantity>
std::string shown(std::optional<Quantity> quantity) {
  return quantity ? to_string(*quantity) : "-";
}

// In the decimal units of rates, so that the product can be checked by eye.
std::string in_megabytes(std::optional<Bytes> size) {
  if (!size) return "-";
  const double megabytes = static_cast<double>(size->count) / 1e6;
  return megabytes >= 100 ? fmt::format("{:.0f} MB", megabytes) : fmt::format("{:.3g} MB", megabytes);
}

TableRow row_of(const std::string& name, const lab::LinkForecast& model, std::optional<Bytes> buffer) {
  return {name,
          shown(model.rate),
          to_string(model.link.rtt),
          to_percent(model.link.loss),
          in_megabytes(model.bdp),
          shown(model.window_limit),
          shown(model.mathis_bound),
          shown(buffer)};
}

TableRow row_of(const std::string& name, const lab::Estimate& estimate) {
  return {name, shown(estimate.goodput), estimate.goodput ? estimate.limit : "nothing modelled"};
}

std::string links_table(const Plan& plan, const std::vector<lab::SegmentForecast>& segments) {
  const lab::Hops hops = plan.bond ? plan.layout.all_hops() : plan.layout.path_hops();
  std::vector<TableRow> rows{
      {"LINK", "RATE", "RTT", "LOSS", "BDP", "WINDOW LIMIT", "MATHIS BOUND", "BUFFER NEEDED"},
      row_of("direct path", plan.forecast.path, std::nullopt)};
  for (size_t index = 0; index < hops.size(); ++index) {
    const lab::Hop hop = hops[index];
    const std::string far_end = plan.bond ? plan.layout.far_end_of(hop) : plan.receiver_of(hop);
    rows.push_back(row_of(plan.sender_of(hop) + " - " + far_end, segments[index], segments[index].buffer));
  }
  return format_table(rows);
}

std::string paths_table(const lab::Layout& layout) {
  const lab::Bond& bond = layout.bond();
  std::vector<TableRow> rows{{"PATH OF A BOND", "RTT", "GOODPUT", "SHARE"}};
  for (const auto& [hops, limit] : bond.paths) {
    rows.push_back({fmt::format("{}", fmt::join(layout.chain_of(hops), " - ")),
                    to_string(lab::rtt_of(layout.graph(), hops)), shown(limit),
                    limit ? to_percent(limit->bits_per_second / bond.limit->bits_per_second) : "-"});
  }
  return format_table(rows);
}

std::string flows_table(const Plan& plan) {
  std::vector<TableRow> rows{
      {"ONE FLOW", "GOODPUT", "LIMIT"},
      row_of("direct, CUBIC", plan.forecast.direct),
      row_of("split, one CUBIC lane", plan.forecast.split_cubic),
      row_of(plan.bond ? "split, auto, one path" : "split, auto", plan.forecast.split_auto)};
  if (plan.bond) rows.push_back(row_of("split, auto, bond", plan.bond->split_auto));
  return format_table(rows);
}

std::string as_text(const Plan& plan) {
  const std::vector<lab::SegmentForecast>& segments =
      plan.bond ? plan.bond->segments : plan.forecast.segments;
  std::string text = links_table(plan, segments) + '\n';
  if (plan.bond) text += paths_table(plan.layout) + '\n';
  text += flows_table(plan) + '\n';
  if (plan.bond && !plan.is_bonded()) text += "Only traffic whose rule says `paths: bond` gets the sum.\n";
  text += fmt::format("The window limit is for a window of {} (--window).\n", to_string(plan.window));
  if (const std::optional<Bytes> needed = plan.edge_memory()) {
    const Bytes memory = std::max(*needed, config::kMinMemory);
    text += fmt::format("Give each edge a `memory` of {} or more; the default is {}.\n", to_string(memory),
                        to_string(config::Node().memory));
  }
  const auto too_lossy = [](const lab::SegmentForecast& segment) { return segment.link.loss > 0.15; };
  if (std::ranges::any_of(segments, too_lossy))
    text += "Above 15% loss on a segment, expect well under the figure for auto.\n";
  return text + "These are models, which leave out CPU and other traffic. `shortpipe lab` measures.\n";
}

}  // namespace

void define_plan(Command& command) {
  const auto given = std::make_shared<Options>();
  command.describe("Estimate a path's goodput and buffers from models, before anything is rented",
                   "shortpipe plan --rate 1gbit --rtt 150ms --loss 0.5% --hops 2");
  command.option("FILE", given->file, "A network file whose segments have `lab` keys");
  command.option("--from", given->from, "The node of the file at which the path starts");
  command.option("--to", given->to, "The node at which it ends");
  command.option("--rate", given->rate, "Without a file: the path's rate, such as 1gbit");
  command.option("--rtt", given->rtt, "Its whole round trip, such as 100ms");
  command.option("--loss", given->loss, "Its whole loss, such as 0.5% (default: none)");
  command.option("--hops", given->hops, "Cut it into this many equal segments (default: 1)");
  command.option("--window", given->window, "The end hosts' TCP window (default: 3MiB)");
  command.flag("--json", given->json, "Print JSON");
  command.action([given] {
    const Plan plan = make_plan(*given);
    fmt::print("{}", given->json ? as_json(plan) : as_text(plan));
    return 0;
  });
}

}  // namespace shortpipe::cli
