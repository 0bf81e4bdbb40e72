#include "relay/lane/neighbours.hpp"

#include "base/text.hpp"
#include "os/socket.hpp"
#include "relay/lane/lane_socket.hpp"
#include "relay/log.hpp"

namespace shortpipe::relay {

using Fault = TcpLane::Fault;

// Beyond this many unfinished handshakes the oldest is closed, so idle strangers cannot shut a neighbour out.
constexpr ptrdiff_t kMaxNewcomers = 512;

Neighbours::Neighbours(Loop& loop, tunnel::Node& node, const config::NodeSetup& setup)
    : node_(node), identity_(setup.key), shared_{loop, identity_, node.context().memory} {
  const config::Node& self = setup.self();
  for (auto& [id, segment] : node.mesh().segments()) {
    const config::Node& peer = *setup.network.find_node(segment.peer());
    for (const config::PublicKey& key : peer.public_keys) segments_by_key_[key] = &segment;
    const bool dials = peer.address && (!self.address || lower_case(self.name) < lower_case(peer.name));
    reports_[&segment].trouble = dials ? "dialling " + to_string(*peer.address) : "waiting for it to dial";
    if (!dials) continue;
    diallers_.emplace_back(shared_, node, segment,
                           Dialler::Plan{*peer.address, peer.public_keys, self.has_hosts()},
                           [this](const Session::Ending& ending) { on_ended(ending, ""); });
  }
  if (self.listen) listen(loop, *self.listen, self.has_hosts());
}

void Neighbours::listen(Loop& loop, Endpoint local, bool bypass_tun) {
  os::Fd socket = os::listening_socket(local);
  prepare_lane_socket(socket, bypass_tun);
  os::start_listening(socket, local);
  listener_.emplace(loop, std::move(socket),
                    [this](os::Fd lane, const Endpoint& remote) { accept(std::move(lane), remote); });
  log::info("listening for neighbours on {}", to_string(local));
}

void Neighbours::accept(os::Fd socket, const Endpoint& remote) {
  const auto is_newcomer = [](const std::optional<Session>& session) { return !session->in_use(); };
  if (std::ranges::count_if(accepted_, is_newcomer) >= kMaxNewcomers) {
    accepted_.erase(std::ranges::find_if(accepted_, is_newcomer));
    ++faults_.handshake_timeout;
  }
  const auto segment_of_key = [this](const config::PublicKey& key) {
    const auto found = segments_by_key_.find(key);
    return found != segments_by_key_.end() ? found->second : nullptr;
  };
  std::list<std::optional<Session>> added(1);
  const auto place = added.begin();
  place->emplace(shared_, node_, std::move(socket), std::nullopt, segment_of_key,
                 [this, place, remote](const Session::Ending& ending) {
                   accepted_.erase(place);
                   on_ended(ending, to_string(remote));
                 });
  accepted_.splice(accepted_.end(), added);
}

void Neighbours::on_ended(const Session::Ending& ending, const std::string& remote) {
  if (ending.fault == Fault::kUnknownKey) ++faults_.unknown_key;
  if (ending.fault == Fault::kBadHandshake) ++faults_.bad_handshake;
  if (ending.fault == Fault::kHandshakeTimeout) ++faults_.handshake_timeout;
  if (ending.fault == Fault::kBadFrame) ++faults_.bad_frame;

  if (ending.segment == nullptr) {
    // Any public port is scanned all day.
    const Time now = node_.context().now;
    if (now - stranger_logged_at_ < 1s) return log::debug("refused {}: {}", remote, ending.why);
    stranger_logged_at_ = now;
    return log::warn("refused {}: {}", remote, ending.why);
  }
  const bool is_news = std::exchange(reports_[ending.segment].trouble, ending.why) != ending.why;
  if (is_news) log::warn("lane to {}: {}", ending.segment->peer(), ending.why);
}

void Neighbours::maintain() {
  for (Dialler& dialler : diallers_) dialler.maintain();
  for (auto& [segment, report] : reports_) log_changes(*segment, report);
}

void Neighbours::log_changes(const tunnel::Segment& segment, Report& report) {
  if (std::exchange(report.logged_up, segment.up()) != segment.up()) {
    segment.up() ? log::info("segment to {} is up", segment.peer())
                 : log::warn("segment to {} is down", segment.peer());
    if (segment.up()) report.trouble = "its lanes closed";
  }
  const tunnel::Choices& choices = segment.tuner().choices();
  if (report.logged_congestion == choices.congestion.name && report.logged_lanes == choices.lanes.count)
    return;
  report.logged_congestion = choices.congestion.name;
  report.logged_lanes = choices.lanes.count;
  log::info("sending to {} with {} on {} bulk lane(s): {}", segment.peer(), choices.congestion.name,
            choices.lanes.count, choices.reasons());
}

}  // namespace shortpipe::relay
