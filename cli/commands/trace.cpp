#include <fmt/core.h>
#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <memory>

#include "base/error.hpp"
#include "base/table.hpp"
#include "cli/paths_text.hpp"
#include "cli/query.hpp"
#include "config/values.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

struct Options {
  std::string node;
  std::string paths;
  std::string from;
  std::string protocol;
  std::string socket;
  bool json = false;
  bool watch = false;
};

TableRow with_direction(TableRow row, const json::value& direction) {
  if (direction.is_null()) return row;
  const auto [transport, fec] = carriage_of(direction);
  row.insert(row.end(),
             {milliseconds_at(direction, "rtt_ms"), percent_at(direction, "loss"),
              rate_at(direction, "sending_bps"), text_at(direction, "congestion"),
              buffer_at(direction, "buffer_bytes"), json::serialize(direction.at("lanes")), transport, fec});
  return row;
}

std::string render_hops(const json::value& path) {
  std::vector<TableRow> rows{{"HOP", "SEGMENT", "STATE", "ECHO", "RTT", "LOSS", "SENDING", "CONGESTION",
                              "BUFFER", "LANES", "TRANSPORT", "FEC"}};
  std::string notes;
  size_t number = 0;
  for (const json::value& hop : path.at("hops").as_array()) {
    const std::string from = text_at(hop, "from");
    const std::string to = text_at(hop, "to");
    const std::string state = text_at(hop, "state");
    const std::string label = label_of_segment(hop, "segment");
    rows.push_back(with_direction({std::to_string(++number), fmt::format("{} → {}{}", from, to, label), state,
                                   milliseconds_at(hop, "echo_ms")},
                                  hop.at("forward")));
    if (!hop.at("reverse").is_null())
      rows.push_back(
          with_direction({"", fmt::format("{} ← {}{}", from, to, label), "", ""}, hop.at("reverse")));
    if (hop.at("error").is_null()) continue;
    notes += state == "down" ? fmt::format(
                                   "\nThe path breaks between {} and {}; {}\n"
                                   "Run `shortpipe doctor` on both.\n",
                                   from, to, text_at(hop, "error"))
                             : fmt::format("\nNo reading from {}: {}\n", to, text_at(hop, "error"));
  }
  return format_table(rows) + notes;
}

std::string note_on_sealing(const json::value& trace) {
  const json::value* sealed = trace.as_object().if_contains("sealed");
  if (sealed == nullptr || sealed->is_null()) return "";
  return fmt::format("\n{} with {}: {}\n", sealed->as_bool() ? "Sealed" : "Not sealed", text_at(trace, "to"),
                     text_at(trace, "sealing_reason"));
}

std::string notes_on_files(const json::value& trace) {
  std::string notes;
  for (const json::value& hop : trace.at("hops").as_array()) {
    const json::value* file = hop.as_object().if_contains("file");
    if (file == nullptr || file->is_null() || *file == trace.at("file")) continue;
    notes += fmt::format("\n{} has another version of the network file: {}, and not {}\n", text_at(hop, "to"),
                         text_at(hop, "file"), text_at(trace, "file"));
  }
  return notes;
}

std::string render_conversation(const json::value& trace) {
  const json::value& it = trace.at("conversation");
  std::string text = fmt::format("{} from {} to {}\nServed by: {}\n", text_at(it, "protocol"),
                                 text_at(it, "source"), text_at(it, "destination"),
                                 it.at("served_by").is_null() ? "no node" : text_at(it, "served_by"));
  const bool crosses = !trace.at("hops").as_array().empty();
  if (crosses) {
    std::string lines;
    for (const json::value& line : it.at("rule_lines").as_array())
      lines += (lines.empty() ? "line " : ", line ") + json::serialize(line);
    text +=
        fmt::format("Rules: {}\nCarried with: mode {}, class {}, paths {}\n\n{}{}{}\n",
                    lines.empty() ? "none matches" : lines, text_at(it, "mode"), text_at(it, "class"),
                    text_at(it, "paths"), render_hops(trace), note_on_sealing(trace), notes_on_files(trace));
  }
  if (!it.at("stops_at").is_null())
    return text + fmt::format("It stops at {}: {}\n", text_at(it, "stops_at"), text_at(it, "why"));
  if (!crosses) return text + "It is behind this node, and does not cross the network.\n";
  return text + fmt::format("It reaches {}{}\n", text_at(it, "served_by"),
                            it.at("far_edge_asked").as_bool()
                                ? ", whose file lets it out."
                                : ", whose release cannot say what it would do.");
}

std::string render(const json::value& trace) {
  if (trace.as_object().contains("conversation")) return render_conversation(trace);
  const json::array& paths = list_at(trace, "paths");
  if (paths.empty()) return render_hops(trace) + note_on_sealing(trace) + notes_on_files(trace);
  std::string text = table_of_paths(paths) + notes_on_older_nodes(trace);
  for (const json::value& path : paths) {
    text += fmt::format("\n{}{}\n{}", title_of_path(path),
                        path.at("in_bond").as_bool() ? "" : ", which a new bond would leave out",
                        render_hops(path));
  }
  return text + note_on_sealing(trace);
}

std::string request_of(const Options& given) {
  const bool is_address = IpAddress::parse(given.node) || given.node.find(':') != std::string::npos;
  if (!is_address && !(given.from + given.protocol).empty())
    throw InputError("--from and --protocol go with an address, and not with a node");
  if (!is_address || request_for("trace", given.paths) != "trace") return request_for("trace", given.paths);
  return fmt::format("trace-to {} {}", given.protocol.empty() ? "tcp" : given.protocol,
                     given.from.empty() ? "-" : to_string(config::parse_ip(given.from)));
}

int trace(const Options& given) {
  for (;; sleep(1)) {
    const json::value result = ask_about(given.node, request_of(given), given.socket);
    if (!show(given.json ? json::serialize(result) + '\n' : render(result), given.watch, given.json))
      return result.at("reachable").as_bool() ? 0 : kExitFailure;
  }
}

}  // namespace

void define_trace(Command& command) {
  const auto given = std::make_shared<Options>();
  command.describe("Show the way to a node or an address hop by hop, or where it stops",
                   "shortpipe trace 10.3.0.7:443");
  command.option("NODE", given->node, "The node at the other end, or an ADDRESS[:PORT] behind one",
                 {.required = true});
  command.option("--from", given->from, "With an address: the source (default: one behind this node)");
  command.option("--protocol", given->protocol, "With an address: the protocol (default: tcp)",
                 {.choices = {"tcp", "udp", "icmp"}});
  define_paths(command, given->paths, "With bond, show every path of a bond, and its share");
  command.flag("--json", given->json, "Print JSON, one document a line");
  command.flag("--watch", given->watch, "Trace again and again, until interrupted");
  define_socket(command, given->socket);
  command.action([given] { return trace(*given); });
}

}  // namespace shortpipe::cli
