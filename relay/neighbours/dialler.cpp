#include "relay/neighbours/dialler.hpp"

#include "relay/lane/lane_socket.hpp"
#include "runtime/log.hpp"

namespace shortpipe::relay {

// Starting afresh finds a returning peer sooner than longer and longer waits for one answer. So only a
// neighbour that has never answered gets some longer ones, in case it is far away.
static Duration dial_patience(Duration known_rtt, unsigned failures) {
  constexpr Duration kUsual = 2500ms;
  return known_rtt > 0s ? std::max(kUsual, 3 * known_rtt) : kUsual * (1 << failures % 3);
}

void Dialler::maintain() {
  using enum tunnel::LaneWish;
  const tunnel::LanePlan plan = shared_.node.lane_plan(segment_);
  if (plan.quic == kClose) quic_ = {};
  if (plan.quic == kDial && !quic_.race && !quic_.session) dial_quic();
  if (plan.tcp == kClose) tcp_.clear();
  if (plan.tcp != kDial) return;
  // A lane that the tuner no longer uses stays open, and warm, until it breaks.
  tcp_.resize(std::max(tcp_.size(), plan.tcp_lanes));
  for (size_t lane = 0; lane < plan.tcp_lanes; ++lane) {
    TcpSlot& slot = tcp_[lane];
    if (!slot.connector && !slot.tunnel && !slot.session && !plan.has_tcp_lane[lane] &&
        shared_.node.now() >= slot.retry_at)
      dial_tcp(slot, static_cast<uint8_t>(lane), plan.max_segment_size);
  }
}

void Dialler::close_disallowed(const LinkPlans& plans) {
  const auto close_if_disallowed = [&](auto& slot) {
    if (slot.session && !slot.session->fits(plans)) slot.session.reset();
  };
  std::ranges::for_each(tcp_, close_if_disallowed);
  close_if_disallowed(quic_);
  // Its handshakes may have welcomed a key that the new file drops.
  quic_.race.reset();
}

void Dialler::dial_tcp(TcpSlot& slot, uint8_t lane, uint16_t max_segment_size) {
  const auto prepare = [this, max_segment_size](const os::Fd& socket) {
    prepare_lane_socket(socket, shared_.has_tun);
    if (max_segment_size > 0) limit_segment_size(socket, max_segment_size);
    return !binding().interface || bind_to_interface(socket, *binding().interface);
  };
  const auto connected = [this, &slot, lane](Connector::Result result) {
    slot.tunnel.reset();
    if (!result.socket) return on_tcp_ended(slot, {SecureLane::Fault::kUnreachable, result.why, segment_});
    const auto make_lane = [&](SecureLane::Owner& owner) {
      return std::make_unique<TcpLane>(shared_.tcp, std::move(result.socket),
                                       crypto::TlsSession::Role::kClient, owner);
    };
    const auto secured = [this, &slot, from_memory = result.from_memory] {
      on_secured(slot.address, from_memory);
    };
    slot.address = result.address;
    slot.session = std::make_unique<Session>(
        shared_, make_lane, Session::Wanted{segment_, lane, secured},
        [this, &slot](const Session::Ending& ending) { on_tcp_ended(slot, ending); });
  };
  const auto reached = [this, &slot, connected](Connector::Result result) {
    slot.connector.reset();
    if (!result.socket || !binding().way) return connected(std::move(result));
    slot.tunnel =
        std::make_unique<ProxyTunnel>(shared_.tcp.loop, *binding().way, std::move(result), connected);
  };
  refresh_history();
  slot.connector = std::make_unique<Connector>(
      shared_.tcp.loop, binding().first_hop(),
      dial_patience(shared_.node.lane_plan(segment_).rtt, slot.failures),
      [prepare](const Endpoint& remote) { return shortpipe::dial_tcp(remote, prepare); }, reached, history_);
}

void Dialler::dial_quic() {
  const auto won = [this](QuicRace::Winner winner) {
    quic_.race.reset();
    quic_.session = std::move(winner.session);
    quic_.address = winner.address;
    on_secured(winner.address, winner.from_memory);
  };
  refresh_history();
  quic_.race = std::make_unique<QuicRace>(
      shared_, segment_, history_, dial_patience(shared_.node.lane_plan(segment_).rtt, quic_failures_), won,
      [this](const Session::Ending& ending) { on_quic_ended(ending); });
}

// This shares the race's query and outlasts the race, so an answer that comes late serves the next dial.
void Dialler::refresh_history() {
  lookup_.emplace(shared_.tcp.loop, binding().first_hop().host,
                  [this](const std::vector<IpAddress>& found, const std::string&) {
                    if (!found.empty()) history_.last_answer = order_addresses(found, {});
                  });
}

void Dialler::on_secured(const IpAddress& address, bool from_memory) {
  history_.note_good(address);
  if (!std::exchange(dials_from_memory_, from_memory) && from_memory) {
    log::warn("{} does not resolve in time, so {} was dialled at its last known address, {}",
              binding().first_hop().host, shared_.plans.at(segment_).title, to_string(address));
  }
}

void Dialler::on_tcp_ended(TcpSlot& slot, Session::Ending ending) {
  slot.back_off = std::clamp(ending.was_in_use ? Duration() : 2 * slot.back_off, tunnel::kFirstRedialPause,
                             shared_.node.lane_plan(segment_).longest_tcp_pause);
  slot.failures = ending.was_in_use ? 0 : slot.failures + 1;
  slot.retry_at = shared_.node.now() + slot.back_off;
  if (slot.session && !ending.was_in_use) history_.note_suspect(slot.address);
  slot.session.reset();
  report(std::move(ending));
}

void Dialler::on_quic_ended(Session::Ending ending) {
  shared_.node.on_quic_dial_ended(segment_, ending.was_in_use);
  quic_failures_ = ending.was_in_use ? 0 : quic_failures_ + 1;
  if (quic_.session && !ending.was_in_use) history_.note_suspect(quic_.address);
  quic_ = {};
  report(std::move(ending));
}

void Dialler::report(Session::Ending ending) {
  if (ending.fault == SecureLane::Fault::kUnreachable) {
    const std::string by = binding().interface ? " by " + *binding().interface : "";
    const std::string through = binding().way ? " through the proxy " + to_string(binding().way->proxy) : "";
    ending.why = fmt::format("cannot reach {}{}{}: {}", to_string(*binding().dial), by, through, ending.why);
  }
  report_(ending);
}

}  // namespace shortpipe::relay
