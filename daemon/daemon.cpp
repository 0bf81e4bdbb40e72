#include "daemon/daemon.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <csignal>

#include "daemon/departure.hpp"
#include "daemon/flow_log.hpp"
#include "daemon/handover.hpp"
#include "daemon/notice_log.hpp"
#include "daemon/reloader.hpp"
#include "daemon/succession.hpp"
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
  Signals::hold_back();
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

config::NodeSetup load(const DaemonOptions& options) {
  return config::load_node(options.file, options.node, options.key_file, os::usable_congestion_controls);
}

// All that is done before a running daemon is asked to stop its work.
struct Start {
  explicit Start(const DaemonOptions& options)
      : files{options.file, options.key_file},
        stamp(FileWatch::stamp_of(files)),
        loaded([&] {
          config::NodeSetup setup = load(options);
          const bool has_dashboard = options.http || setup.self().http;
          return LoadedFiles(std::move(setup), settings_of_process(options.path_timeout, has_dashboard));
        }()),
        take_over(options.take_over ? TakeOver::begin(options.control_socket, loaded.setup.name) : nullptr) {}

  relay::Inheritance& inheritance() { return take_over ? take_over->inheritance() : nothing; }

  std::vector<std::string> files;
  FileWatch::Stamp stamp;
  LoadedFiles loaded;
  std::unique_ptr<TakeOver> take_over;
  relay::Inheritance nothing;
};

// Owns a node's parts, and joins them.
class Daemon final : tunnel::Host {
 public:
  Daemon(const DaemonOptions& options, Start& start)
      : options_(options),
        setup_(std::move(start.loaded.setup)),
        process_(start.loaded.configuration.settings),
        node_(std::move(start.loaded.configuration), *this, started_),
        neighbours_(loop_, node_, setup_, start.inheritance()),
        control_(
            loop_, options.control_socket, start.inheritance(),
            [this](std::string_view request) { return answer(request); },
            [this](std::string_view request, tools::Reply& reply) { return start_job(request, reply); }) {
    node_.on_flow_ended = [this](const tunnel::FlowSnapshot& flow) { log_ended_flow(flow, node_); };
    node_.on_segment_changed = [this](const tunnel::SegmentSnapshot& segment) {
      neighbours_.log_change(segment);
    };
    node_.on_route_moved = [this](const tunnel::RouteMove& move) { log_route_move(move, node_); };
    node_.on_notice = [this](const tunnel::Notice& notice) { log_notice(notice, node_, options_.file); };
    node_.on_reach_changed = [this](const auto& reached) { edge_.on_reach_changed(reached); };
    edge_.start(node_, start.inheritance());
    if (start.take_over) node_.resume(start.inheritance().records());
    // After the edge, since `http` may be on the node's own `ip`.
    config::Node self = setup_.self();
    if (options.http) self.http = options.http;
    if (self.http)
      monitor_.emplace(loop_, node_, self, start.inheritance(), [this] { return take_vitals(); });
    if (options.watch) watch_.emplace(loop_, start.files, start.stamp, [this] { reload(); });
  }

  // It keeps what it has no use for a moment longer, so that the resets of the legs among that still find
  // their way.
  void on_taken_over(std::unique_ptr<TakeOver> take_over) {
    control_.on_taken_over();
    edge_.on_taken_over();
    take_over->inheritance().close_sockets();
    leftovers_ = std::move(take_over);
    leftovers_timer_.start(200ms, [this] { leftovers_.reset(); });
    log::info("took over {} flow(s) from the process before", node_.snapshot().flows);
  }

  void run() {
    log::info("{} is running", setup_.name);
    service_manager::report_ready();
    loop_.run({[this](Time now) { node_.set_time(now); }, [this] { return after_turn(); }});
  }

 private:
  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin) override {
    return request.forward.starts_with('@') ? probes_.dial(request, origin) : edge_.dial(request, origin);
  }
  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn) override { return edge_.hold(syn); }
  void deliver(ByteView packet) override { edge_.deliver(packet); }
  bool pass_to_leg(const tunnel::IpPacket& packet) override { return edge_.pass_to_leg(packet); }
  bool deliver_datagram(const tunnel::DatagramKey& key, bool is_reply, ByteView payload,
                        tunnel::NodeId edge) override {
    return edge_.deliver_datagram(key, is_reply, payload, edge);
  }
  uint64_t list_datagrams(uint64_t cursor, const relay::ListDatagrams& add) override {
    return edge_.list_datagrams(cursor, add);
  }
  std::unique_ptr<tunnel::Leg> take_over(ByteView description, const tunnel::Open& request,
                                         tunnel::NodeId origin) override {
    return edge_.take_over(description, request, origin);
  }

  // The devices first: a process that is killed closes its descriptors from the last to the first.
  void describe(tunnel::ParcelWriter& parcel) {
    edge_.describe(parcel);
    neighbours_.describe(parcel);
    control_.describe(parcel);
    if (monitor_) monitor_->describe(parcel);
    node_.describe(parcel);
  }

  void go_on(bool has_other_tables) {
    try {
      edge_.take_back(has_other_tables);
    } catch (const std::exception& error) {
      log::warn("the host's set-up cannot be put back: {}", error.what());
    }
  }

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
    if (request == "network") return tools::report_network(node_);
    if (request == "rehearse") return edge_.rehearse();
    if (request == "reload") return tools::report_reload(kStopping, 0);
    return R"({"error":"this daemon does not know that request"})";
  }

  std::unique_ptr<tools::Job> start_job(std::string_view request, tools::Reply& reply) {
    if (std::unique_ptr<tools::Job> job = succession_.start_job(request, reply)) return job;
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
    relay::Inheritance none;
    neighbours_.prepare(wanted.setup, wanted.plans, none);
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
  config::NodeSetup setup_;
  const tunnel::Settings process_;
  tools::ObstacleLog obstacles_;
  relay::Edge edge_{loop_, setup_,
                    [this](const auto& role, const auto& host) { obstacles_.look(role, host); }};
  tunnel::Node node_;
  relay::Neighbours neighbours_;
  tools::Probes probes_{loop_, node_};
  Reloader reloader_{loop_, [this] { return LoadedFiles(load(options_), process_); },
                     [this](LoadedFiles wanted) { take(std::move(wanted)); },
                     [this](const auto& refusal) { on_reloaded(refusal); }};
  Succession succession_{
      loop_,
      node_,
      {[this](tunnel::ParcelWriter& parcel) { describe(parcel); },
       [this](bool has_other_tables) { go_on(has_other_tables); }, [this] { neighbours_.close_lanes(); }}};
  tools::ControlServer control_;
  std::optional<tools::http::Monitor> monitor_;
  std::optional<FileWatch> watch_;
  std::optional<Departure> departure_;
  std::unique_ptr<TakeOver> leftovers_;
  Timer leftovers_timer_{loop_};
};

std::unique_ptr<Daemon> start_daemon(const DaemonOptions& options) {
  Start start(options);
  if (!start.take_over) return std::make_unique<Daemon>(options, start);
  std::unique_ptr<Daemon> daemon;
  try {
    tunnel::Node::inherit(start.loaded.configuration.settings, start.inheritance().records());
    daemon = std::make_unique<Daemon>(options, start);
    start.take_over->commit();
  } catch (const std::exception& error) {
    start.take_over->fail(error.what());
    throw;
  }
  daemon->on_taken_over(std::move(start.take_over));
  return daemon;
}

}  // namespace

void run_daemon(const DaemonOptions& options) {
  prepare_process();
  std::unique_ptr<Daemon> daemon;
  try {
    daemon = start_daemon(options);
  } catch (const std::exception& error) {
    Successor::report_failure(error.what());
    throw;
  }
  Successor::report_success();
  daemon->run();
}

}  // namespace shortpipe::daemon
