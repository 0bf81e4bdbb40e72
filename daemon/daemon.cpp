#include "daemon/daemon.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <csignal>

#include "daemon/departure.hpp"
#include "daemon/flow_log.hpp"
#include "daemon/notice_log.hpp"
#include "daemon/reloader.hpp"
#include "os/congestion.hpp"
#include "relay/edge/edge.hpp"
#include "relay/neighbours/neighbours.hpp"
#include "runtime/file_watch.hpp"
#include "runtime/log.hpp"
#include "runtime/service_manager.hpp"
#include "runtime/signals.hpp"
#include "tools/control/reports.hpp"
#include "tools/control/server.hpp"
#include "tools/doctor/obstacle_log.hpp"
#include "tools/http/cpu_share.hpp"
#include "tools/http/monitor.hpp"
#include "tools/probe/probes.hpp"

namespace shortpipe::daemon {
namespace {

constexpr const char* kStopping = "this node is stopping";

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

// A client's wait for its reload.
struct ReloadJob : tools::Job {
  std::shared_ptr<Reloader::Done> done;
};

// Owns a node's parts, and joins them.
class Daemon : tunnel::Host {
 public:
  explicit Daemon(const DaemonOptions& options) : options_(options) {
    node_.on_flow_ended = [this](const tunnel::FlowSnapshot& flow) { log_ended_flow(flow, node_); };
    node_.on_segment_changed = [this](const tunnel::SegmentSnapshot& segment) {
      neighbours_.log_change(segment);
    };
    node_.on_route_moved = [this](const tunnel::RouteMove& move) { log_route_move(move, node_); };
    node_.on_notice = [this](const tunnel::Notice& notice) { log_notice(notice, node_, options_.file); };
    edge_.start(node_);
    // After the edge, since `http` may be on the node's own `ip`.
    config::Node self = setup_.self();
    if (options.http) self.http = options.http;
    if (self.http) monitor_.emplace(loop_, node_, self, [this] { return take_vitals(); });
    if (options.watch) watch_.emplace(loop_, files_, first_stamp_, [this] { reload(); });
  }

  void run() {
    log::info("{} is running", setup_.name);
    service_manager::report_ready();
    loop_.run({[this](Time now) { node_.set_time(now); }, [this] { return after_turn(); }});
  }

 private:
  config::NodeSetup load() const {
    return config::load_node(options_.file, options_.node, options_.key_file, os::usable_congestion_controls);
  }

  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin) override {
    return request.forward.starts_with('@') ? probes_.dial(request, origin) : edge_.dial(request, origin);
  }
  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn) override { return edge_.hold(syn); }
  void deliver(ByteView packet) override { edge_.deliver(packet); }

  Time after_turn() {
    if (departure_ && departure_->advance()) loop_.stop();
    node_.advance();
    edge_.flush();
    const std::optional<Time> for_lanes = neighbours_.maintain();
    return std::min(node_.deadline(), for_lanes.value_or(Time::max()));
  }

  tools::Vitals take_vitals() const {
    return {node_.snapshot(),     node_.now() - started_, tools::http::thread_cpu_time(),
            loop_.longest_turn(), edge_.fault(),          log::dropped_lines()};
  }

  std::string answer(std::string_view request) {
    if (request == "status") return tools::report_status(node_, take_vitals());
    if (request == "rehearse") return edge_.rehearse();
    if (request == "reload") return tools::report_reload(kStopping, 0);
    return R"({"error":"this daemon does not know that request"})";
  }

  std::unique_ptr<tools::Job> start_job(std::string_view request, tools::Reply& reply) {
    if (request == "flows") return tools::report_flows(loop_, node_, reply);
    if (request != "reload" || departure_) return probes_.start(request, reply);
    auto job = std::make_unique<ReloadJob>();
    job->done = std::make_shared<Reloader::Done>([this, &reply](const std::optional<std::string>& refusal) {
      reply.append(tools::report_reload(refusal, node_.settings().file_digest));
      reply.close();
    });
    reloader_.request(job->done);
    return job;
  }

  void reload() {
    if (!departure_) reloader_.request();
  }

  // All that can fail comes first, and the edge undoes its own part.
  void take(LoadedFiles wanted) {
    if (departure_) throw std::runtime_error(kStopping);
    refuse_changes_that_need_a_restart(setup_.self(), wanted.setup.self(), options_.file);
    neighbours_.prepare(wanted.setup, wanted.plans);
    edge_.reconfigure(wanted.setup);
    neighbours_.reconfigure(wanted.setup, std::move(wanted.plans),
                            [&] { node_.reconfigure(std::move(wanted.configuration)); });
    setup_ = std::move(wanted.setup);
  }

  void on_reloaded(const std::optional<std::string>& refusal) {
    ++(refusal ? node_.counters().reloads_refused : node_.counters().reloads);
    refusal ? log::warn("not reloaded, so the old file stays in use: {}", *refusal)
            : log::info("reloaded {}", options_.file);
    if (!departure_) service_manager::report_ready();
  }

  void stop() {
    if (departure_) return departure_->hurry();
    log::info("{} is stopping", setup_.name);
    service_manager::report_stopping();
    edge_.stop_accepting();
    departure_.emplace(node_, options_.drain_timeout);
    if (monitor_) monitor_->publish_vitals();
  }

  const DaemonOptions& options_;
  const Time started_ = clock_now();
  Loop loop_;
  Signals signals_{loop_, [this] { stop(); }, [this] { reload(); }};
  const std::vector<std::string> files_{options_.file, options_.key_file};
  const FileWatch::Stamp first_stamp_ = FileWatch::stamp_of(files_);
  config::NodeSetup setup_ = load();
  const tunnel::Settings process_ =
      settings_of_process(options_.path_timeout, options_.http || setup_.self().http);
  tools::ObstacleLog obstacles_;
  relay::Edge edge_{loop_, setup_,
                    [this](const auto& role, const auto& host) { obstacles_.look(role, host); }};
  tunnel::Node node_{LoadedFiles(setup_, process_).configuration, *this, started_};
  relay::Neighbours neighbours_{loop_, node_, setup_};
  tools::Probes probes_{loop_, node_};
  Reloader reloader_{loop_, [this] { return LoadedFiles(load(), process_); },
                     [this](LoadedFiles wanted) { take(std::move(wanted)); },
                     [this](const auto& refusal) { on_reloaded(refusal); }};
  tools::ControlServer control_{
      loop_, options_.control_socket, [this](std::string_view request) { return answer(request); },
      [this](std::string_view request, tools::Reply& reply) { return start_job(request, reply); }};
  std::optional<tools::http::Monitor> monitor_;
  std::optional<FileWatch> watch_;
  std::optional<Departure> departure_;
};

}  // namespace

void run_daemon(const DaemonOptions& options) {
  prepare_process();
  Daemon(options).run();
}

}  // namespace shortpipe::daemon
