#include "daemon/settings.hpp"

#include <fmt/core.h>

#include <random>
#include <set>

#include "base/error.hpp"
#include "os/congestion.hpp"
#include "os/socket.hpp"
#include "relay/edge/role.hpp"

namespace shortpipe::daemon {

tunnel::Settings settings_of_process(Duration path_timeout, bool has_dashboard) {
  std::random_device entropy;
  const auto since_1970 =
      std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
  return {.incarnation = std::uniform_int_distribution<uint64_t>(1)(entropy),
          .started = static_cast<uint64_t>(since_1970.count()),
          .release = {{SHORTPIPE_RELEASE}},
          .path_timeout = path_timeout,
          .has_dashboard = has_dashboard};
}

tunnel::Settings settings_for(const config::NodeSetup& setup, const relay::LinkPlans& plans,
                              tunnel::Settings process) {
  const config::Network& network = setup.network;
  tunnel::Settings settings = std::move(process);
  settings.self = setup.name;
  settings.key = setup.key;
  settings.end_to_end = network.end_to_end;
  settings.file_digest = config::digest_of(network);
  settings.chains = network.chains;
  settings.classes = network.classes;
  settings.rules = network.rules;
  settings.follows_reach =
      setup.self().export_routes || setup.self().when_unreachable == config::WhenUnreachable::kDirect;
  settings.memory = setup.self().memory;
  // Reading the file may have made the kernel load another algorithm.
  settings.abilities = {os::usable_congestion_controls(), os::can_force_buffers(),
                        os::unforced_buffer_limit()};
  settings.nodes.clear();
  std::set<std::string_view> by_forward;
  for (const config::Forward& forward : network.forwards) {
    if (forward.entry == setup.name) by_forward.insert(forward.exit);
    if (setup.self().answers_to(forward.exit)) by_forward.insert(forward.entry);
  }
  const bool has_hosts = setup.self().has_hosts();
  for (const config::Node& node : network.nodes) {
    settings.nodes.push_back(
        {node.name, relay::prefixes_of(node), node.internet, node.internet_via, node.public_keys,
         (has_hosts && node.has_hosts()) || by_forward.contains(node.name) || by_forward.contains(node.site),
         node.site, node.masquerade});
  }
  settings.segments.clear();
  for (const config::Segment& segment : network.segments) {
    const config::Sending& own = segment.sent_by[segment.between[0] == setup.name ? 0 : 1];
    settings.segments.push_back(
        {segment.between,
         {own.congestion, own.buffer, segment.lanes, own.rate, own.fec, segment.transport},
         segment.name,
         segment.standby});
    settings.segments.back().metered = segment.metered;
    settings.segments.back().has_proxy = segment.has_proxy();
    const auto plan = plans.find(tunnel::segment_id(segment.between[0], segment.between[1], segment.name));
    if (plan != plans.end() && plan->second.binding.dial)
      settings.segments.back().dials = to_string(*plan->second.binding.dial);
  }
  return settings;
}

void refuse_changes_that_need_a_restart(const config::Node& running, const config::Node& wanted,
                                        const std::string& file) {
  std::string errors;
  const auto refuse = [&](bool changed, std::string_view what) {
    if (!changed) return;
    errors += fmt::format("{}{}: node {}: {} needs a restart, or `shortpipe upgrade`, which keeps the flows",
                          errors.empty() ? "" : "\n", file, wanted.name, what);
  };
  refuse(running.listen != wanted.listen, "a change of 'listen', or of the port in 'address',");
  refuse(running.http != wanted.http, "a change of 'http'");
  refuse(running.has_hosts() != wanted.has_hosts(), "gaining its first or losing its last 'ip' or 'subnets'");
  if (!errors.empty()) throw InputError(errors);
}

}  // namespace shortpipe::daemon
