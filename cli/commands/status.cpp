#include <fmt/core.h>

#include <boost/json/value.hpp>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/query.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

TableRow row_of(const json::value& segment) {
  const auto text = [&](const char* key) { return std::string(segment.at(key).as_string()); };
  const auto number = [&](const char* key) { return segment.at(key).to_number<double>(); };
  std::string name = fmt::format("{} → {}", text("from"), text("to"));
  if (!segment.at("name").is_null()) name += fmt::format(" ({})", text("name"));
  const bool resting = segment.at("standby").as_bool() && text("condition") == "up";
  if (text("state") != "up") return {name, text("state"), "-", "-", "-", "-", "-", "-", "-", text("error")};
  const json::value& buffer = segment.at("buffer_bytes");
  return {name,
          resting ? "standby" : text("condition"),
          to_string(scaled(1ms, number("rtt_ms"))),
          to_percent(number("loss")),
          to_string(Rate{number("sending_bps")}),
          to_string(Rate{number("receiving_bps")}),
          text("congestion"),
          buffer.is_null() ? "kernel's" : to_string(Bytes{buffer.to_number<uint64_t>()}),
          fmt::format("{}", number("lanes")),
          text("reason")};
}

std::string list_or_none(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += (list.empty() ? "" : ", ") + item;
  return list.empty() ? "none" : list;
}

std::string versions_of_file(const json::value& status) {
  std::vector<std::string> others;
  for (const json::value& node : status.at("nodes").as_array()) {
    if (node.at("file") == status.at("file")) continue;
    others.push_back(fmt::format("{} has {}", std::string_view(node.at("name").as_string()),
                                 std::string_view(node.at("file").as_string())));
  }
  return std::string(status.at("file").as_string()) + (others.empty() ? "" : ", but " + list_or_none(others));
}

std::string render(const json::value& status) {
  std::vector<TableRow> rows{
      {"SEGMENT", "STATE", "RTT", "LOSS", "SENDING", "RECEIVING", "CONGESTION", "BUFFER", "LANES", "WHY"}};
  for (const json::value& segment : status.at("segments").as_array()) rows.push_back(row_of(segment));
  std::vector<std::string> reachable;
  for (const json::value& name : status.at("reachable").as_array()) reachable.emplace_back(name.as_string());
  std::vector<std::string> counters;
  for (const auto& [name, count] : status.at("counters").as_object()) {
    if (count != 0)
      counters.push_back(fmt::format("{} {}", std::string_view(name), count.to_number<uint64_t>()));
  }
  const auto memory = [&](const char* key) {
    return to_string(Bytes{status.at("memory").at(key).to_number<uint64_t>()});
  };
  return fmt::format("{}\nReachable: {}\nFile: {}\nFlows: {}, holding {} of {}\nCounters: {}\n",
                     format_table(rows), list_or_none(reachable), versions_of_file(status),
                     status.at("flows").to_number<uint64_t>(), memory("used_bytes"), memory("budget_bytes"),
                     list_or_none(counters));
}

}  // namespace

void define_status(Command& command) {
  command.describe("Show a running node's segments, and why each is tuned as it is");
  define_query(command, "status", render);
}

}  // namespace shortpipe::cli
