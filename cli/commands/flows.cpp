#include <algorithm>
#include <boost/json/value.hpp>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/paths_text.hpp"
#include "cli/query.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

// Null if an older daemon lacks it.
const json::value& field_at(const json::value& flow, const char* key) {
  static const json::value kNull;
  const json::value* field = flow.as_object().if_contains(key);
  return field != nullptr ? *field : kNull;
}

std::string destination_of(const json::value& flow) {
  if (flow.at("forward").is_null()) return text_at(flow, "destination");
  if (field_at(flow, "target").is_string())
    return text_at(flow, "target") + " by " + text_at(flow, "forward");
  return (field_at(flow, "protocol") == "udp" ? "UDP forward " : "forward ") + text_at(flow, "forward");
}

// Of the busier direction, or of the one that is stuck.
std::array<std::string, 2> rate_and_limit(const json::value& flow) {
  if (field_at(flow, "sending_bps").is_null()) return {"-", "-"};
  const auto weight = [&](const char* rate, const char* limit) {
    return std::pair(flow.at(rate).to_number<uint64_t>(), !flow.at(limit).is_null());
  };
  const bool sends = weight("sending_bps", "sending_limit") > weight("receiving_bps", "receiving_limit");
  const json::value& limit = flow.at(sends ? "sending_limit" : "receiving_limit");
  return {rate_at(flow, sends ? "sending_bps" : "receiving_bps"),
          limit.is_null() ? "-" : text_at(limit, "text")};
}

TableRow row_of(const json::value& flow) {
  const auto text = [&](const char* key) { return std::string(flow.at(key).as_string()); };
  const auto size = [&](const char* key) { return to_string(Bytes{flow.at(key).to_number<uint64_t>()}); };
  const auto [rate, limit] = rate_and_limit(flow);
  return {text("source"),
          destination_of(flow),
          chain_at(flow),
          text("state"),
          to_string(scaled(1s, flow.at("age_s").to_number<double>())),
          size("sent_bytes"),
          size("received_bytes"),
          size("buffered_bytes"),
          field_at(flow, "sealed") == true ? "yes" : "no",
          rate,
          limit};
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
  std::vector<TableRow> rows{{"SOURCE", "DESTINATION", "CHAIN", "STATE", "AGE", "SENT", "RECEIVED",
                              "BUFFERED", "SEALED", "RATE", "LIMITED BY"}};
  for (const json::value& flow : flows) {
    rows.push_back(row_of(flow));
    add_shares(rows, flow);
  }
  return format_table(rows) + notes_on_older_nodes(answer);
}

}  // namespace

void define_flows(Command& command) {
  command.describe("List the flows that enter or leave at a running node, and what limits each",
                   "shortpipe flows --watch");
  define_query(command, [] { return "flows"; }, render);
}

}  // namespace shortpipe::cli
