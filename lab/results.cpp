#include "lab/results.hpp"

#include <fmt/core.h>

#include "base/table.hpp"
#include "lab/link_model.hpp"

namespace shortpipe::lab {
namespace {

namespace json = boost::json;

json::value bits_per_second(std::optional<Rate> rate) {
  return rate ? json::value(static_cast<uint64_t>(rate->bits_per_second)) : json::value();
}

json::object to_json(const Measurement& measured, std::optional<Rate> limit) {
  json::array intervals;
  for (const Interval& interval : measured.transfer.intervals) {
    intervals.push_back({{"start_s", to_seconds(interval.start)},
                         {"end_s", to_seconds(interval.end)},
                         {"goodput_bps", bits_per_second(interval.goodput)}});
  }
  return {{"mode", name_of(measured.method)},
          {"from", measured.from},
          {"to", measured.to},
          {"goodput_bps", bits_per_second(measured.goodput)},
          {"limit_bps", bits_per_second(limit)},
          {"error", measured.goodput ? json::value() : json::value(measured.transfer.error)},
          {"intervals", std::move(intervals)},
          {"segment_samples", measured.segment_samples}};
}

TableRow figures(const Measurement& measured, std::optional<Rate> limit) {
  const bool has_share = measured.goodput && limit && limit->bits_per_second > 0;
  return {measured.from + " → " + measured.to, measured.goodput ? to_string(*measured.goodput) : "failed",
          limit ? to_string(*limit) : "none",
          has_share ? fmt::format("{:.1f}%", 100 * measured.goodput->bits_per_second / limit->bits_per_second)
                    : "-"};
}

}  // namespace

json::object describe_path(const Layout& layout) {
  json::array nodes;
  for (const size_t node : layout.path()) nodes.emplace_back(layout.name(node));
  json::array links;
  for (const config::LabLink& link : layout.path_links()) {
    links.push_back({{"rate_bps", bits_per_second(link.rate)},
                     {"rtt_ms", to_milliseconds(link.rtt)},
                     {"loss", link.loss},
                     {"queue_ms", to_milliseconds(queue_of(link))},
                     {"burst", link.burst ? json::value(*link.burst) : json::value()}});
  }
  return {{"nodes", std::move(nodes)},
          {"links", std::move(links)},
          {"rtt_ms", to_milliseconds(layout.rtt())},
          {"limit_bps", bits_per_second(layout.limit())}};
}

std::string describe_link(const config::LabLink& link) {
  std::string text = fmt::format("{}, {}, {} loss", link.rate ? to_string(*link.rate) : "no cap",
                                 to_string(link.rtt), link.loss > 0 ? to_percent(link.loss) : "no");
  if (link.burst) text += fmt::format(" in bursts of {:g}", *link.burst);
  if (link.queue) text += fmt::format(", a queue of {}", to_string(*link.queue));
  return text;
}

std::string to_table(const Results& results) {
  std::vector<TableRow> rows{{"MODE", "DIRECTION", "GOODPUT", "LIMIT", "OF LIMIT"}};
  for (const Measurement& measured : results.measurements) {
    TableRow& row = rows.emplace_back(figures(measured, results.layout.limit()));
    row.insert(row.begin(), name_of(measured.method));
  }
  return format_table(rows);
}

json::object to_json(const Results& results) {
  json::array measurements;
  for (const Measurement& measured : results.measurements) {
    measurements.push_back(to_json(measured, results.layout.limit()));
  }
  return {{"file", results.file},
          {"path", describe_path(results.layout)},
          {"duration_s", to_seconds(results.settings.duration)},
          {"warm_up_s", to_seconds(results.settings.warm_up())},
          {"seed", results.settings.seed},
          {"buffers_forced", results.buffers_forced},
          {"measurements", std::move(measurements)}};
}

}  // namespace shortpipe::lab
