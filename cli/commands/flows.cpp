#include <algorithm>
#include <boost/json/value.hpp>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/paths_text.hpp"
#include "cli/query.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

std::string sealed_at(const json::value& flow) {
  // An older daemon has no such field.
  const json::value* sealed = flow.as_object().if_contains("sealed");
  return sealed != nullptr && sealed->as_bool() ? "yes" : "no";
}

TableRow row_of(const json::value& flow) {
  const auto text = [&](const char* key) { return std::string(flow.at(key).as_string()); };
  const auto size = [&](const char* key) { return to_string(Bytes{flow.at(key).to_number<uint64_t>()}); };
  return {text("source"),
          flow.at("forward").is_null() ? text("destination") : "forward " + text("forward"),
          chain_at(flow),
          text("state"),
          to_string(scaled(1s, flow.at("age_s").to_number<double>())),
          size("sent_bytes"),
          size("received_bytes"),
          size("buffered_bytes"),
          sealed_at(flow)};
}

// Under its flow, a row for each path.
void add_shares(std::vector<TableRow>& rows, const json::value& flow) {
  for (const json::value& share : list_at(flow, "shares")) {
    rows.push_back({"", text_at(flow, "paths"), title_of_path(share), "", "", bytes_and_share(share, "sent"),
                    bytes_and_share(share, "received")});
  }
}

std::string render(const json::value& answer) {
  json::array flows = answer.at("flows").as_array();
  std::ranges::sort(flows, std::greater(), [](const json::value& flow) {
    return flow.at("sent_bytes").to_number<uint64_t>() + flow.at("received_bytes").to_number<uint64_t>();
  });
  std::vector<TableRow> rows{
      {"SOURCE", "DESTINATION", "CHAIN", "STATE", "AGE", "SENT", "RECEIVED", "BUFFERED", "SEALED"}};
  for (const json::value& flow : flows) {
    rows.push_back(row_of(flow));
    add_shares(rows, flow);
  }
  return format_table(rows) + notes_on_older_nodes(answer);
}

}  // namespace

void define_flows(Command& command) {
  command.describe("List the split flows that enter or leave at a running node, busiest first");
  define_query(command, "flows", render);
}

}  // namespace shortpipe::cli
