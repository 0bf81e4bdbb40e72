#include <algorithm>
#include <boost/json/value.hpp>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/query.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

TableRow row_of(const json::value& flow) {
  const auto text = [&](const char* key) { return std::string(flow.at(key).as_string()); };
  const auto size = [&](const char* key) { return to_string(Bytes{flow.at(key).to_number<uint64_t>()}); };
  std::string chain;
  for (const json::value& node : flow.at("chain").as_array())
    chain += (chain.empty() ? "" : " → ") + std::string(node.as_string());
  return {text("source"),
          flow.at("forward").is_null() ? text("destination") : "forward " + text("forward"),
          chain,
          text("state"),
          to_string(scaled(1s, flow.at("age_s").to_number<double>())),
          size("sent_bytes"),
          size("received_bytes"),
          size("buffered_bytes")};
}

std::string render(const json::value& answer) {
  json::array flows = answer.at("flows").as_array();
  std::ranges::sort(flows, std::greater(), [](const json::value& flow) {
    return flow.at("sent_bytes").to_number<uint64_t>() + flow.at("received_bytes").to_number<uint64_t>();
  });
  std::vector<TableRow> rows{
      {"SOURCE", "DESTINATION", "CHAIN", "STATE", "AGE", "SENT", "RECEIVED", "BUFFERED"}};
  for (const json::value& flow : flows) rows.push_back(row_of(flow));
  return format_table(rows);
}

}  // namespace

void define_flows(Command& command) {
  command.describe("List the split flows that enter or leave at a running node, busiest first");
  define_query(command, "flows", render);
}

}  // namespace shortpipe::cli
