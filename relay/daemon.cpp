#include "relay/daemon.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "os/congestion.hpp"
#include "os/socket.hpp"
#include "relay/control/reports.hpp"
#include "relay/control/server.hpp"
#include "relay/edge/edge.hpp"
#include "relay/lane/neighbours.hpp"
#include "relay/log.hpp"

namespace shortpipe::relay {
namespace {

// For the resets to leave, so that the other edges do not wait for flows that cannot come back.
constexpr Duration kFarewellTime = 250ms;

tunnel::Settings settings_for(const config::NodeSetup& setup, const DaemonOptions& options) {
  std::random_device entropy;
  const auto since_1970 =
      std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
  tunnel::Settings settings{
      .self = setup.name,
      .incarnation = std::uniform_int_distribution<uint64_t>(1)(entropy),
      .started = static_cast<uint64_t>(since_1970.count()),
      .chains = setup.network.chains,
      .rules = setup.network.rules,
      .abilities = {os::usable_congestion_controls(), os::can_force_buffers(), os::unforced_buffer_limit()},
      .memory = setup.self().memory,
      .path_timeout = options.path_timeout};
  for (const config::Node& node : setup.network.nodes)
    settings.nodes.push_back({node.name, prefixes_of(node)});
  for (const config::Segment& segment : setup.network.segments) {
    const config::Sending& own = segment.sent_by[segment.between[0] == setup.name ? 0 : 1];
    settings.segments.push_back({segment.between, {own.congestion, own.buffer, segment.lanes}});
  }
  return settings;
}

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  // Each flow takes a descriptor, and the usual soft limit is 1024.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  // Queues swell and drain by megabytes with each loss. Handing that back each time costs a fault a page.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

}  // namespace

void run_daemon(const config::NodeSetup& setup, const DaemonOptions& options) {
  prepare_process();
  const Time started = clock_now();
  Loop loop;
  Edge edge(loop, setup);
  tunnel::Node node(settings_for(setup, options), edge, started);
  Neighbours neighbours(loop, node, setup);
  const ControlServer control(loop, options.control_socket, [&](std::string_view request) -> std::string {
    if (request == "status") return report_status(node, neighbours, node.context().now - started);
    if (request == "flows") return report_flows(node);
    return R"({"error":"this daemon does not know that request"})";
  });
  edge.start(node);

  log::info("{} is running", setup.name);
  Timer farewell(loop);
  const auto after_turn = [&] {
    node.advance();
    neighbours.maintain();
    return node.deadline();
  };
  const auto stop = [&] {
    log::info("{} is stopping", setup.name);
    farewell.start(node.flows().size() > 0 ? kFarewellTime : 0s, [&] { loop.stop(); });
    node.flows().abort_all();
  };
  loop.run({[&](Time now) { node.set_time(now); }, after_turn, stop});
}

}  // namespace shortpipe::relay
