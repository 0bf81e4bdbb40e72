#include "relay/edge/edge.hpp"

#include <system_error>

#include "os/descriptors.hpp"
#include "relay/edge/server_legs.hpp"
#include "runtime/log.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

Edge::Duties::Duties(const config::NodeSetup& setup) : role(setup.network, setup.self()), forwards(setup) {}

void Edge::start(tunnel::Node& node, Inheritance& inheritance) {
  node_ = &node;
  inheritance_ = &inheritance;
  if (!duties_.role.own.empty()) {
    const auto on_packet = [this](ByteView packet) {
      if (!rehearsal_.takes(packet)) node_->receive_from_host(packet);
    };
    interceptor_.emplace(loop_, node.counters(), inheritance, on_packet,
                         [this] { on_host_changed_(duties_.role, interceptor_->setup()); });
    interceptor_->take(duties_.role);
    on_new_role();
    export_.emplace(loop_, [this] { return interceptor_->setup().tun_index(); });
    std::optional<uint32_t> exported;
    if (const Record* record = inheritance.find(Record::kExport)) record->read(exported);
    export_->adopt(exported);
  }
  watch_virtual_ip();
  forwards_.emplace(loop_, node, inheritance).prepare(duties_.forwards, inheritance);
  forwards_->commit(duties_.forwards);
}

void Edge::reconfigure(const config::NodeSetup& setup) {
  Duties wanted(setup);
  if (wanted.role.bypasses_unreachable) wanted.role.bypassed = prefixes_that(wanted.role, false);
  try {
    Inheritance none;
    forwards_->prepare(wanted.forwards, none);
    // Comparing tens of thousands of routes with the kernel would hold up all traffic.
    if (interceptor_ && (wanted.role != duties_.role || !fault().empty())) interceptor_->take(wanted.role);
  } catch (...) {
    forwards_->roll_back();
    throw;
  }
  forwards_->commit(wanted.forwards);
  const Duties before = std::exchange(duties_, std::move(wanted));
  if (duties_.role == before.role) return;
  if (duties_.role.virtual_ip != before.role.virtual_ip) watch_virtual_ip();
  if (interceptor_) on_new_role();
  export_routes();
}

void Edge::stop_accepting() {
  forwards_->stop_accepting();
  if (export_) export_->set({}, {});
  export_.reset();
}

void Edge::watch_virtual_ip() {
  node_->set_holds_virtual_ip(false);
  virtual_ip_.reset();
  if (const std::optional<IpAddress>& address = duties_.role.virtual_ip)
    virtual_ip_.emplace(loop_, *address, [this](bool is_held) { node_->set_holds_virtual_ip(is_held); });
}

// None of either kind, until the node has said what it reaches.
std::set<Prefix> Edge::prefixes_that(const EdgeRole& role, bool are_reached) const {
  std::set<Prefix> prefixes;
  if (!reached_) return prefixes;
  const auto is_reached = [this](const std::string& node) {
    return reached_->contains(tunnel::node_id(node));
  };
  for (const auto& [prefix, nodes] : role.routed) {
    if (std::ranges::any_of(nodes, is_reached) == are_reached) prefixes.insert(prefixes.end(), prefix);
  }
  return prefixes;
}

void Edge::on_reach_changed(const std::optional<std::set<tunnel::NodeId>>& reached) {
  reached_ = reached;
  export_routes();
  EdgeRole& role = duties_.role;
  if (!role.bypasses_unreachable) return;
  std::set<Prefix> bypassed = prefixes_that(role, false);
  if (bypassed == role.bypassed) return;
  role.bypassed = std::move(bypassed);
  try {
    interceptor_->take(role);
  } catch (const std::exception& error) {
    log::warn("when_unreachable: {}", error.what());
  }
}

void Edge::export_routes() {
  const std::optional<uint32_t>& table = duties_.role.export_table;
  // An inherited table stands until then.
  if (export_ && (reached_ || !table))
    export_->set(table, table ? prefixes_that(duties_.role, true) : std::set<Prefix>());
}

void Edge::describe(ParcelWriter& parcel) {
  flush();
  if (interceptor_) interceptor_->describe(parcel);
  if (export_) parcel.add(Record::kExport, export_->table());
  forwards_->describe(parcel);
}

void Edge::on_taken_over() {
  if (interceptor_) {
    interceptor_->setup().on_taken_over();
    export_routes();
  } else if (inheritance_->find(Record::kHostSetup) != nullptr) {
    // The hand-over is committed, so this must not end the process.
    try {
      clear_routing();
    } catch (const std::system_error& error) {
      log::warn("some routes are left, which `shortpipe unblock` removes: {}", error.what());
    }
  }
  inheritance_ = nullptr;
}

void Edge::take_back(bool has_other_tables) {
  if (interceptor_) interceptor_->setup().take_back(has_other_tables);
}

std::unique_ptr<tunnel::Leg> Edge::take_over(ByteView description, const tunnel::Open& request,
                                             tunnel::NodeId origin) {
  const std::optional<LegState> state = tunnel::decode<LegState>(description);
  if (!state) return nullptr;
  if (state->kind == LegState::Kind::kToBeDialled) return dial(request, origin);
  if (state->kind == LegState::Kind::kSocksClient || state->kind == LegState::Kind::kHttpClient)
    return std::make_unique<ProxyLeg>(loop_, *state, *inheritance_);
  if (state->kind != LegState::Kind::kPlain)
    return interceptor_ ? interceptor_->resume(*state, *inheritance_) : nullptr;
  auto leg = std::make_unique<SocketLeg>(loop_);
  leg->resume(*state, *inheritance_);
  return leg;
}

void Edge::on_new_role() {
  node_->report_errors_from(duties_.role.ips);
  on_host_changed_(duties_.role, interceptor_->setup());
}

std::unique_ptr<tunnel::Leg> Edge::dial(const tunnel::Open& request, tunnel::NodeId origin) {
  if (os::only_reserve_is_left()) {
    count_descriptor_refusal(node_->counters().out_of_descriptors);
    return fail_to_dial(loop_, EMFILE);
  }
  if (request.forward.empty() && interceptor_) {
    const EdgeRole& role = duties_.role;
    return interceptor_->dial(
        request, role.masquerades || (role.is_exit && !contains(role.own, request.destination.address)));
  }
  return forwards_->dial(request, origin);
}

}  // namespace shortpipe::relay
