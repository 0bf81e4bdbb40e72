#pragma once

#include <boost/json/value.hpp>

#include "tunnel/sharing_report.hpp"

// Classes and hosts, as `status --json` and the dashboard both show them.
namespace shortpipe::tools {

inline uint64_t whole(Rate rate) { return static_cast<uint64_t>(rate.bits_per_second); }

inline boost::json::value whole_or_null(const std::optional<Rate>& rate) {
  return rate ? boost::json::value(whole(*rate)) : boost::json::value();
}

inline boost::json::array to_json(const std::vector<tunnel::ClassReport>& classes) {
  boost::json::array described;
  for (const tunnel::ClassReport& each : classes) {
    described.push_back({{"name", each.name},
                         {"priority", each.priority},
                         {"min_bps", whole(each.min)},
                         {"max_bps", whole_or_null(each.max)},
                         {"sending_bps", whole(each.sending)},
                         {"sent_bytes", each.sent.count},
                         {"backlog_bytes", each.backlog.count},
                         {"delay_ms", to_milliseconds(each.delay)},
                         {"dropped_packets", each.dropped_packets},
                         {"marked_packets", each.marked_packets}});
  }
  return described;
}

inline boost::json::array to_json(const std::vector<tunnel::HostReport>& hosts) {
  boost::json::array described;
  for (const tunnel::HostReport& host : hosts)
    described.push_back({{"address", host.address}, {"sending_bps", whole(host.sending)}});
  return described;
}

inline boost::json::object to_json(const tunnel::InflowReport& inflow) {
  boost::json::array classes;
  for (const auto& [name, rate] : inflow.classes)
    classes.push_back({{"name", name}, {"sending_bps", whole(rate)}});
  return {{"classes", std::move(classes)}, {"busiest_hosts", to_json(inflow.busiest_hosts)}};
}

}  // namespace shortpipe::tools
