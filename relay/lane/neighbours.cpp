#include "relay/lane/neighbours.hpp"

#include "os/socket.hpp"
#include "relay/lane/lane_socket.hpp"
#include "relay/log.hpp"

namespace shortpipe::relay {

using Fault = TcpLane::Fault;

// Beyond this many unfinished handshakes the oldest is closed, so idle strangers cannot shut a neighbour out.
constexpr ptrdiff_t kMaxNewcomers = 512;

Neighbours::Neighbours(Loop& loop, tunnel::Node& node, const config::NodeSetup& setup)
    : identity_(setup.key),
      home_{{loop, identity_, node.context().memory}, node, plan_links(setup), setup.self().has_hosts()},
      counters_(node.context().counters) {
  add_links();
  if (setup.self().listen) listen(*setup.self().listen);
}

void Neighbours::reconfigure(const config::NodeSetup& setup, const Callback& change_node) {
  identity_ = Identity(setup.key);
  LinkPlans plans = plan_links(setup);
  accepted_.remove_if([&](const Visitor& visitor) { return !visitor.session->fits(plans); });
  std::erase_if(links_, [&](const auto& link) {
    return !plans.contains(link.first) || plans.at(link.first).way != home_.plans.at(link.first).way;
  });
  for (auto& [id, link] : links_) {
    if (link.dialler) link.dialler->close_misfits(plans);
  }
  change_node();
  home_.plans = std::move(plans);
  add_links();
}

void Neighbours::add_links() {
  for (auto& [id, segment] : home_.node.mesh().segments()) {
    if (links_.contains(id)) continue;
    const std::optional<HostPort>& address = home_.plans.at(id).way.dial;
    Link& link = links_[id];
    link.segment = &segment;
    link.trouble = address ? "dialling " + to_string(*address) : "waiting for it to dial";
    if (address)
      link.dialler.emplace(home_, segment, [this](const Session::Ending& ending) { on_ended(ending, ""); });
  }
}

void Neighbours::listen(Endpoint local) {
  os::Fd socket = os::listening_socket(local);
  prepare_lane_socket(socket, home_.bypass_tun);
  os::start_listening(socket, local);
  listener_.emplace(home_.lanes.loop, std::move(socket),
                    [this](os::Fd lane, const Endpoint& remote) { accept(std::move(lane), remote); });
  log::info("listening for neighbours on {}", to_string(local));
}

void Neighbours::accept(os::Fd socket, const Endpoint& remote) {
  if (!doorman_.admits(home_.node.context().now, remote.address, is_familiar(remote.address))) {
    ++counters_.lanes_refused;
    return log_stranger(to_string(remote), "too many connections");
  }
  make_room();
  std::list<Visitor> added(1);
  const auto place = added.begin();
  place->address = remote.address;
  place->session.emplace(home_, std::move(socket), std::nullopt,
                         [this, place, remote](const Session::Ending& ending) {
                           if (ending.was_in_use) links_.at(*ending.segment).came_from = remote.address;
                           accepted_.erase(place);
                           on_ended(ending, to_string(remote));
                         });
  accepted_.splice(accepted_.end(), added);
}

bool Neighbours::is_familiar(const IpAddress& address) const {
  return std::ranges::any_of(links_, [&](const auto& link) { return link.second.came_from == address; }) ||
         std::ranges::any_of(accepted_, [&](const Visitor& visitor) {
           return visitor.address == address && visitor.session->in_use();
         });
}

void Neighbours::make_room() {
  const auto is_newcomer = [](const Visitor& visitor) { return !visitor.session->in_use(); };
  if (std::ranges::count_if(accepted_, is_newcomer) < kMaxNewcomers) return;
  accepted_.erase(std::ranges::find_if(accepted_, is_newcomer));
  ++counters_.lanes_handshake_timeout;
}

void Neighbours::on_ended(const Session::Ending& ending, const std::string& remote) {
  if (ending.fault == Fault::kUnknownKey) ++counters_.lanes_unknown_key;
  if (ending.fault == Fault::kBadHandshake) ++counters_.lanes_bad_handshake;
  if (ending.fault == Fault::kHandshakeTimeout) ++counters_.lanes_handshake_timeout;
  if (ending.fault == Fault::kBadFrame) ++counters_.lanes_bad_frame;

  if (!ending.segment) return log_stranger(remote, ending.why);
  const bool is_news = std::exchange(links_.at(*ending.segment).trouble, ending.why) != ending.why;
  if (is_news) log::warn("lane to {}: {}", home_.plans.at(*ending.segment).title, ending.why);
}

// Any public port is scanned all day.
void Neighbours::log_stranger(const std::string& remote, const std::string& why) {
  const Time now = home_.node.context().now;
  if (now - stranger_logged_at_ < 1s) return log::debug("refused {}: {}", remote, why);
  stranger_logged_at_ = now;
  log::warn("refused {}: {}", remote, why);
}

void Neighbours::maintain() {
  for (auto& [id, link] : links_) {
    if (link.dialler) link.dialler->maintain();
    log_changes(link);
  }
}

void Neighbours::log_changes(Link& link) const {
  const tunnel::Segment& segment = *link.segment;
  const auto title = [&] { return home_.plans.at(segment.id()).title; };
  const std::string_view state = segment.condition();
  if (std::exchange(link.logged_state, state) != state) {
    state == "up" ? log::info("segment to {} is up", title())
                  : log::warn("segment to {} is {}", title(), state);
    if (segment.up()) link.trouble = "its lanes closed";
  }
  const tunnel::Choices& choices = segment.tuner().choices();
  if (link.logged_congestion == choices.congestion.name && link.logged_lanes == choices.lanes.count) return;
  link.logged_congestion = choices.congestion.name;
  link.logged_lanes = choices.lanes.count;
  log::info("sending to {} with {} on {} bulk lane(s): {}", title(), choices.congestion.name,
            choices.lanes.count, choices.reasons());
}

}  // namespace shortpipe::relay
