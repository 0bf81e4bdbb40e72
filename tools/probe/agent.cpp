#include "tools/probe/agent.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "runtime/log.hpp"
#include "tools/probe/contact.hpp"

namespace shortpipe::tools::probe {
namespace {

constexpr size_t kMaxWatched = 2;

SegmentReading read_segment(const tunnel::SegmentSnapshot& segment) {
  const tunnel::Measurements& measured = segment.measured;
  return {.id = segment.id,
          .up = segment.up(),
          .rtt = measured.rtt,
          .min_rtt = measured.min_rtt,
          .loss = measured.loss,
          .packets = measured.packets,
          .retransmitted_packets = measured.retransmitted_packets,
          .sending = measured.sending,
          .capacity = measured.capacity,
          .backlogged = measured.saturated_for > 0s,
          .buffer_limited = measured.buffer_limited_for > 0s,
          .queueing = measured.queueing_for > 0s || measured.since_overflow < 1s,
          .buffer = segment.tuning.buffer.value_or(Bytes()),
          .lanes = static_cast<uint8_t>(segment.tuning.lanes),
          .congestion = segment.tuning.congestion,
          .reason = segment.explanation(),
          .shaped_to = measured.shaped_for > 0s ? segment.sharing.rate.value_or(Rate()) : Rate(),
          .transport_state = segment.tuning.transport_state};
}

}  // namespace

Agent::Agent(Station& station, tunnel::NodeId asker) : station_(station), asker_(asker) {}

Agent::~Agent() {
  if (station_.holder == this) station_.holder = nullptr;
}

Reading Agent::answer(const Question& question) {
  Reading reading;
  for (const tunnel::SegmentId id : question.watch) {
    if (reading.segments.size() == kMaxWatched) break;
    if (const auto segment = station_.node.snapshot(id)) reading.segments.push_back(read_segment(*segment));
  }
  if (const std::optional<Attempt>& attempt = question.attempt)
    reading.ruling = station_.node.rule_on(attempt->protocol, attempt->source, attempt->destination, asker_);
  if (question.reserve) {
    reading.refusal = obey(question, reading.echoes);
    read_node(reading);
    if (question.bonded && reading.refusal.empty() && !route_.empty()) reading.paths = read_paths();
  }
  return reading;
}

std::string Agent::obey(const Question& question, std::vector<Duration>& echoes) {
  if (station_.node.is_leaving()) return "it is stopping";
  if (station_.holder != nullptr && station_.holder != this) {
    return fmt::format("it is busy with a speed test from {}; try again when that has ended",
                       station_.node.name_of(station_.holder->asker_));
  }
  if (std::exchange(station_.holder, this) == nullptr)
    log::info("taking part in a speed test from {}", station_.node.name_of(asker_));

  if (std::exchange(route_, question.route) != question.route) echo_.reset();
  if (!echo_ || !question.load) source_.reset();
  if (route_.empty()) return "";
  if (route_.size() > tunnel::Route::kMaxSize || !station_.node.follow(route_of(route_)).up)
    return "the route to test is down";

  if (!echo_) echo_ = std::make_unique<Contact>(station_, route_of(route_));
  echo_->ask({});
  for (const Contact::Answer& echo : echo_->take()) echoes.push_back(echo.round_trip);
  if (question.load && !source_) start_load(question.bonded);
  return source_ && source_->ended() ? "the flow that it was sending was reset" : "";
}

tunnel::NodeId Agent::far_edge() const { return station_.node.follow(route_of(route_)).nodes.back(); }

void Agent::start_load(bool bonded) {
  std::unique_ptr<tunnel::Leg> leg = source_.emplace().leg();
  if (!bonded) return station_.open(std::move(leg), route_of(route_), kSinkService);
  station_.node.open(std::move(leg), far_edge(),
                     {.forward = std::string(kSinkService), .paths = Paths::kBond}, Opening::kConfirmed);
}

std::vector<PathReading> Agent::read_paths() const {
  std::vector<tunnel::PathSnapshot> paths = station_.node.snapshot().paths;
  std::erase_if(paths, [edge = far_edge()](const tunnel::PathSnapshot& path) { return path.edge != edge; });
  std::ranges::sort(paths, std::greater(), &tunnel::PathSnapshot::sending);
  std::vector<PathReading> readings;
  for (const tunnel::PathSnapshot& path : paths) {
    if (readings.size() == kMaxPathReadings) break;
    readings.push_back({{path.total.route.begin(), path.total.route.end()}, path.total.sent});
  }
  return readings;
}

void Agent::read_node(Reading& reading) const {
  timespec running{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running);
  // Time lost to other programs, or to a container's quota. A kernel without this file leaves it at zero.
  uint64_t ran_ns = 0;
  uint64_t waited_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> ran_ns >> waited_ns;

  reading.clock_us = static_cast<uint64_t>(clock_now().time_since_epoch().count());
  reading.running_us = static_cast<uint64_t>(running.tv_sec * 1'000'000 + running.tv_nsec / 1000);
  reading.waiting_us = waited_ns / 1000;
  reading.sunk = sunk_;
  reading.shed = {station_.node.counters().shed_bytes};
  reading.held = {station_.node.memory().used()};
  reading.memory = {station_.node.memory().limit()};
}

}  // namespace shortpipe::tools::probe
