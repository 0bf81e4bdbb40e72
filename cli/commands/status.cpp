#include <fmt/core.h>

#include <boost/json/value.hpp>
#include <memory>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/paths_text.hpp"
#include "cli/query.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

std::string title_of(const json::value& segment) {
  return fmt::format("{} → {}", text_at(segment, "from"), text_at(segment, "to")) +
         label_of_segment(segment, "name");
}

TableRow row_of(const json::value& segment) {
  const auto text = [&](const char* key) { return std::string(segment.at(key).as_string()); };
  const auto number = [&](const char* key) { return segment.at(key).to_number<double>(); };
  const std::string name = title_of(segment);
  const bool resting = segment.at("standby").as_bool() && text("condition") == "up";
  if (text("state") != "up")
    return {name, text("state"), "-", "-", "-", "-", "-", "-", "-", "-", "-", text("error")};
  const auto [transport, fec] = carriage_of(segment);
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
          transport,
          fec,
          text("reason")};
}

std::string list_or_none(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += (list.empty() ? "" : ", ") + item;
  return list.empty() ? "none" : list;
}

// Nothing, unless the file shapes or has classes.
std::string table_of_classes(const json::array& segments) {
  std::vector<TableRow> rows{{"SEGMENT", "RATE", "CLASS", "PRIORITY", "MIN", "MAX", "SENDING", "BACKLOG",
                              "DELAY", "DROPPED", "MARKED"}};
  for (const json::value& segment : segments) {
    const json::array& classes = segment.at("classes").as_array();
    if (classes.size() == 1 && segment.at("rate_bps").is_null()) continue;
    for (const json::value& each : classes) {
      const auto count = [&](const char* key) { return each.at(key).to_number<uint64_t>(); };
      const bool is_first = &each == classes.begin();
      rows.push_back({is_first ? title_of(segment) : "", is_first ? rate_at(segment, "rate_bps") : "",
                      text_at(each, "name"), std::to_string(count("priority")),
                      count("min_bps") > 0 ? rate_at(each, "min_bps") : "-", rate_at(each, "max_bps"),
                      rate_at(each, "sending_bps"), to_string(Bytes{count("backlog_bytes")}),
                      milliseconds_at(each, "delay_ms"), std::to_string(count("dropped_packets")),
                      std::to_string(count("marked_packets"))});
    }
  }
  return rows.size() > 1 ? format_table(rows) + '\n' : "";
}

std::string busiest_hosts(const json::array& segments) {
  std::string lines;
  const auto add = [&](const std::string& title, const json::value& direction) {
    std::vector<std::string> hosts;
    for (const json::value& host : direction.at("busiest_hosts").as_array())
      hosts.push_back(text_at(host, "address") + " at " + rate_at(host, "sending_bps"));
    if (!hosts.empty()) lines += fmt::format("Busiest hosts, {}: {}\n", title, list_or_none(hosts));
  };
  for (const json::value& segment : segments) {
    add(title_of(segment), segment);
    if (const json::value* arriving = segment.as_object().if_contains("arriving"))
      add(fmt::format("{} ← {}", text_at(segment, "from"), text_at(segment, "to")) +
              label_of_segment(segment, "name"),
          *arriving);
  }
  return lines;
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

// Nothing, from an older daemon.
std::string lines_on_sealing(const json::value& status) {
  if (!status.as_object().contains("end_to_end")) return "";
  const std::string mode = text_at(status, "end_to_end");
  std::vector<std::string> sealed;
  std::string lines;
  for (const json::value& node : status.at("nodes").as_array()) {
    if (mode == "off" || !node.at("partner").as_bool()) continue;
    const std::string name = text_at(node, "name");
    if (node.at("sealed").as_bool()) {
      sealed.push_back(
          node.at("sealing") == "sealed" ? name : fmt::format("{} ({})", name, text_at(node, "sealing")));
    } else {
      lines += fmt::format("Not sealed{}: {}, as {}\n", mode == "required" ? ", and so refused" : "", name,
                           text_at(node, "sealing_reason"));
    }
  }
  for (const json::value& path : status.at("shunned_paths").as_array()) {
    lines += fmt::format("Shunned for {} more, as it delivers bad frames: {}\n",
                         to_string(scaled(1s, path.at("left_s").to_number<double>())), chain_at(path));
  }
  return fmt::format("End to end: {}{}\n{}", mode,
                     sealed.empty() ? "" : "; sealed with " + list_or_none(sealed), lines);
}

std::string lines_on_name(const json::value& status) {
  const auto says = [](const json::value& object, const char* key) {
    const json::value* field = object.as_object().if_contains(key);
    return field != nullptr && field->as_bool();
  };
  std::vector<std::string> holders;
  if (says(status, "holds_virtual_ip")) holders.push_back(text_at(status, "node"));
  for (const json::value& node : status.at("nodes").as_array()) {
    if (says(node, "holds_virtual_ip")) holders.push_back(text_at(node, "name"));
  }
  return (says(status, "name_clash")
              ? "Clash: another live process is also named " + text_at(status, "node") + '\n'
              : "") +
         (holders.empty() ? "" : "Holding a site's virtual IP: " + list_or_none(holders) + '\n');
}

std::string render_network(const json::value& report) {
  std::vector<TableRow> rows{{"NODE", "RELEASE", "FILE", "SEGMENT", "STATE", "RTT", "LOSS", "TRANSPORT"}};
  for (const json::value& node : report.at("network").as_array()) {
    const bool is_reachable = node.at("reachable").as_bool();
    TableRow head{
        text_at(node, "name") + (node.at("stopping").as_bool() ? " (stopping)" : ""),
        text_at(node, "release"),
        text_at(node, "file") + (is_reachable && node.at("file") != report.at("file") ? " (differs)" : "")};
    if (node.at("segments").as_array().empty())
      rows.push_back({head[0], head[1], head[2], "-", is_reachable ? "-" : "unreachable"});
    for (const json::value& segment : node.at("segments").as_array()) {
      TableRow& row = rows.emplace_back(std::exchange(head, TableRow(head.size())));
      row.insert(row.end(), {"→ " + text_at(segment, "to") + label_of_segment(segment, "name"),
                             text_at(segment, "condition"), milliseconds_at(segment, "min_rtt_ms"),
                             percent_at(segment, "loss"), text_at(segment, "transport")});
    }
  }
  return format_table(rows);
}

std::string render(const json::value& status) {
  if (status.as_object().contains("network")) return render_network(status);
  std::vector<TableRow> rows{{"SEGMENT", "STATE", "RTT", "LOSS", "SENDING", "RECEIVING", "CONGESTION",
                              "BUFFER", "LANES", "TRANSPORT", "FEC", "WHY"}};
  const json::array& segments = status.at("segments").as_array();
  for (const json::value& segment : segments) rows.push_back(row_of(segment));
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
  // An older daemon has no such field.
  const json::value* fault = status.as_object().if_contains("host_fault");
  const std::string host =
      fault != nullptr && fault->is_string() ? "Host: " + text_at(status, "host_fault") + '\n' : "";
  const std::string paths = table_of_paths(list_at(status, "paths"));
  return fmt::format("{}\n{}{}{}{}{}Reachable: {}\n{}File: {}\nFlows: {}, holding {} of {}\nCounters: {}\n",
                     format_table(rows), paths.empty() ? "" : paths + '\n', table_of_classes(segments),
                     busiest_hosts(segments), host, notes_on_older_nodes(status), list_or_none(reachable),
                     lines_on_name(status) + lines_on_sealing(status), versions_of_file(status),
                     status.at("flows").to_number<uint64_t>(), memory("used_bytes"), memory("budget_bytes"),
                     list_or_none(counters));
}

}  // namespace

void define_status(Command& command) {
  command.describe("Show a running node's segments, and why each is tuned as it is",
                   "shortpipe status --all");
  const auto all = std::make_shared<bool>();
  command.flag("--all", *all, "List every node of the network, with its release, file and segments");
  define_query(command, [all] { return *all ? "network" : "status"; }, render);
}

}  // namespace shortpipe::cli
