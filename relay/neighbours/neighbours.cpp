#include "relay/neighbours/neighbours.hpp"

#include <system_error>

#include "os/socket.hpp"
#include "relay/lane/lane_socket.hpp"
#include "relay/quic/quic_lane.hpp"
#include "relay/quic/quic_listener.hpp"
#include "runtime/log.hpp"

namespace shortpipe::relay {

using Fault = SecureLane::Fault;

// Beyond this many unfinished handshakes the oldest is closed, so idle strangers cannot shut a neighbour out.
constexpr ptrdiff_t kMaxHandshakes = 512;

Neighbours::Neighbours(Loop& loop, tunnel::Node& node, const config::NodeSetup& setup,
                       Inheritance& inheritance)
    : identity_(setup.key),
      shared_{{loop, identity_, node.memory()},
              {loop, identity_, node.memory(), node.now()},
              node,
              plan_links(setup),
              setup.self().has_hosts()},
      counters_(node.counters()) {
  add_links();
  for (const Endpoint& local : setup.self().listen) listen(local, inheritance);
  prepare(setup, shared_.plans, inheritance);
}

Neighbours::~Neighbours() = default;

void Neighbours::prepare(const config::NodeSetup& setup, const LinkPlans& plans, Inheritance& inheritance) {
  const auto has_quic = [](const auto& plan) { return plan.second.transport != Transport::kTcp; };
  if (std::ranges::none_of(plans, has_quic)) return;
  const bool is_needed =
      std::ranges::any_of(plans, [](const auto& plan) { return needs_udp(plan.second.transport); });
  for (const Endpoint& local : setup.self().listen) {
    if (!quic_listeners_.contains(local)) listen_for_quic(local, is_needed, inheritance);
  }
}

void Neighbours::listen_for_quic(const Endpoint& wanted, bool is_needed, Inheritance& inheritance) {
  Endpoint local = wanted;
  os::Fd socket;
  try {
    socket = inheritance.listen(PortUse::kQuic, local, [this](const os::Fd& made) {
      if (shared_.has_tun) bypass_tun(made);
    });
  } catch (const std::system_error& error) {
    if (is_needed) throw;
    return log::info("neighbours that dial this node stay on TCP: UDP {}: {}", to_string(local),
                     error.code().message());
  }
  quic_listeners_[wanted] = std::make_unique<quic::QuicListener>(
      shared_.quic, std::move(socket), [this](const quic::Caller& caller) {
        accept(caller.path.remote,
               [&](SecureLane::Owner& owner) { return quic::accept_lane(shared_.quic, caller, owner); });
      });
  log::info("listening for QUIC on UDP {}", to_string(local));
}

void Neighbours::reconfigure(const config::NodeSetup& setup, LinkPlans plans, const Callback& change_node) {
  identity_ = crypto::Identity(setup.key);
  accepted_.remove_if([&](const Accepted& accepted) { return !accepted.session->fits(plans); });
  std::erase_if(links_, [&](const auto& link) {
    return !plans.contains(link.first) ||
           plans.at(link.first).binding != shared_.plans.at(link.first).binding;
  });
  for (auto& [id, link] : links_) {
    if (link.dialler) link.dialler->close_disallowed(plans);
  }
  change_node();
  shared_.plans = std::move(plans);
  add_links();
}

void Neighbours::add_links() {
  for (const auto& [id, plan] : shared_.plans) {
    const auto [link, added] = links_.try_emplace(id);
    if (added && plan.binding.dial)
      link->second.dialler.emplace(shared_, id,
                                   [this](const Session::Ending& ending) { on_ended(ending, ""); });
  }
}

void Neighbours::describe(ParcelWriter& parcel) const {
  for (const Listener& listener : listeners_) describe_listener(parcel, PortUse::kLanes, listener.fd().get());
  for (const auto& [local, listener] : quic_listeners_)
    describe_listener(parcel, PortUse::kQuic, listener->fd().get());
}

void Neighbours::close_lanes() {
  accepted_.clear();
  links_.clear();
}

void Neighbours::listen(Endpoint local, Inheritance& inheritance) {
  os::Fd socket = inheritance.listen(
      PortUse::kLanes, local, [this](const os::Fd& made) { prepare_lane_socket(made, shared_.has_tun); });
  listeners_.emplace_back(shared_.tcp.loop, std::move(socket), [this](os::Fd lane, const Endpoint& remote) {
    accept(remote, [&](SecureLane::Owner& owner) {
      return std::make_unique<TcpLane>(shared_.tcp, std::move(lane), crypto::TlsSession::Role::kServer,
                                       owner);
    });
  });
  log::info("listening for neighbours on {}", to_string(local));
}

void Neighbours::accept(const Endpoint& remote, const Session::MakeLane& make_lane) {
  if (!handshake_limiter_.admits(shared_.node.now(), remote.address, is_familiar(remote.address))) {
    ++counters_.lanes_refused;
    return log_stranger(to_string(remote), "too many connections");
  }
  make_room();
  std::list<Accepted> added(1);
  const auto place = added.begin();
  place->address = remote.address;
  place->session.emplace(shared_, make_lane, std::nullopt,
                         [this, place, remote](const Session::Ending& ending) {
                           if (ending.was_in_use) links_.at(*ending.segment).came_from = remote.address;
                           accepted_.erase(place);
                           on_ended(ending, to_string(remote));
                         });
  accepted_.splice(accepted_.end(), added);
}

bool Neighbours::is_familiar(const IpAddress& address) const {
  return std::ranges::any_of(links_, [&](const auto& link) { return link.second.came_from == address; }) ||
         std::ranges::any_of(accepted_, [&](const Accepted& accepted) {
           return accepted.address == address && accepted.session->in_use();
         });
}

void Neighbours::make_room() {
  const auto is_unfinished = [](const Accepted& accepted) { return !accepted.session->in_use(); };
  if (std::ranges::count_if(accepted_, is_unfinished) < kMaxHandshakes) return;
  accepted_.erase(std::ranges::find_if(accepted_, is_unfinished));
  ++counters_.lanes_handshake_timeout;
}

void Neighbours::on_ended(const Session::Ending& ending, const std::string& remote) {
  if (ending.fault == Fault::kUnknownKey) ++counters_.lanes_unknown_key;
  if (ending.fault == Fault::kBadHandshake) ++counters_.lanes_bad_handshake;
  if (ending.fault == Fault::kHandshakeTimeout) ++counters_.lanes_handshake_timeout;
  if (ending.fault == Fault::kBadFrame) ++counters_.lanes_bad_frame;

  if (!ending.segment) return log_stranger(remote, ending.why);
  if (!shared_.node.note_trouble(*ending.segment, ending.transport, ending.why)) return;
  const LinkPlan& plan = shared_.plans.at(*ending.segment);
  if (ending.transport == Transport::kTcp) return log::warn("lane to {}: {}", plan.title, ending.why);
  needs_udp(plan.transport) ? log::warn("QUIC lane to {}: {}", plan.title, ending.why)
                            : log::info("QUIC lane to {}: {}", plan.title, ending.why);
}

// Any public port is scanned all day.
void Neighbours::log_stranger(const std::string& remote, const std::string& why) {
  const Time now = shared_.node.now();
  if (now - stranger_logged_at_ < 1s) return log::debug("refused {}: {}", remote, why);
  stranger_logged_at_ = now;
  log::warn("refused {}: {}", remote, why);
}

std::optional<Time> Neighbours::maintain() {
  for (auto& [id, link] : links_) {
    if (link.dialler) link.dialler->maintain();
  }
  return shared_.quic.serve();
}

void Neighbours::log_change(const tunnel::SegmentSnapshot& segment) {
  Link& link = links_.at(segment.id);
  const std::string& title = shared_.plans.at(segment.id).title;
  if (std::exchange(link.logged_condition, segment.condition) != segment.condition) {
    segment.condition == tunnel::Condition::kUp
        ? log::info("segment to {} is up", title)
        : log::warn("segment to {} is {}", title, name_of(segment.condition));
  }
  const tunnel::Tuning before = std::exchange(link.logged_tuning, segment.tuning);
  const auto& [congestion, buffer, lanes, state] = segment.tuning;
  if (state.fallback && !before.transport_state.fallback)
    log::warn("segment to {} has fallen back to TCP, and will try QUIC again: {}", title, segment.trouble);
  if (before.transport_state.fallback && segment.up() && state.transport != Transport::kTcp)
    log::info("segment to {} is back on QUIC", title);
  if (before.congestion == congestion && before.lanes == lanes &&
      before.transport_state.transport == state.transport)
    return;
  log::info("sending to {} with {} on {}: {}", title, congestion,
            state.transport == Transport::kQuic ? "QUIC" : fmt::format("{} bulk lane(s)", lanes),
            segment.reasons);
}

}  // namespace shortpipe::relay
