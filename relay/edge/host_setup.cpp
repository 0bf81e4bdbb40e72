#include "relay/edge/host_setup.hpp"

#include <linux/ip.h>

#include <algorithm>
#include <ranges>
#include <system_error>

#include "relay/marks.hpp"
#include "runtime/log.hpp"

namespace shortpipe::relay {
namespace {

os::Device tun_settings() {
  // Errors may come from any router, and those that the daemon makes come from this host's own address.
  return {.name = kTunName,
          .mtu = kTunMtu,
          .ipv4_options = {
              {IPV4_DEVCONF_ACCEPT_LOCAL, 1}, {IPV4_DEVCONF_RP_FILTER, 2}, {IPV4_DEVCONF_SRC_VMARK, 1}}};
}

// Returns the kernel's objection, if it has one.
std::string try_labels(os::nft::Session& nftables) {
  const os::nft::Table trial{.name = "shortpipe_trial",
                             .chains = {{"trial", std::nullopt, {os::nft::Rule().label(kLegLabel)}}}};
  try {
    nftables.check({&trial, 1});
    return "";
  } catch (const std::system_error& error) {
    return "conntrack labels: " + error.code().message();
  }
}

void add_missing(os::Netlink& netlink, int tun, const RoutingPlan& wanted, const RoutingPlan& present) {
  for (const IpAddress& address : wanted.addresses) {
    if (!present.addresses.contains(address)) netlink.add_address(tun, address);
  }
  for (const auto& [place, route] : wanted.routes) {
    if (!present.has(route)) netlink.add_route(route);
  }
  // In rising order, and out in falling order: a rule is never without those that make exceptions to it.
  for (const os::PolicyRule& rule : wanted.rules) {
    if (!present.rules.contains(rule)) netlink.add_rule(rule);
  }
}

void remove_unwanted(os::Netlink& netlink, const RoutingPlan& wanted, const RoutingPlan& present) {
  for (const os::PolicyRule& rule : std::views::reverse(present.rules)) {
    if (!wanted.rules.contains(rule)) netlink.remove_rule(rule);
  }
  for (const auto& [place, route] : present.routes) {
    if (!wanted.routes.contains(place)) netlink.remove_route(route);
  }
  for (const os::KernelRoute& route : present.foreign) {
    if (wanted.is_shadowed_by(route)) netlink.remove_route(route);
  }
}

void remove_routing(os::Netlink& netlink) { remove_unwanted(netlink, {}, read_routing(netlink, 0)); }

}  // namespace

std::optional<HostSetup::Handed> HostSetup::handed_in(const Inheritance& inheritance) {
  const Record* record = inheritance.find(Record::kHostSetup);
  if (record == nullptr) return std::nullopt;
  Handed handed;
  record->read(handed);
  return handed;
}

HostSetup::HostSetup(Loop& loop, Inheritance& inheritance, TunDevice::OnPacket from_host)
    : HostSetup(loop, inheritance, handed_in(inheritance), std::move(from_host)) {}

HostSetup::HostSetup(Loop& loop, Inheritance& inheritance, const std::optional<Handed>& handed,
                     TunDevice::OnPacket from_host)
    : tun_(loop, netlink_, tun_settings(), handed ? inheritance.take(handed->tun) : os::Fd(),
           std::move(from_host)),
      leg_device_(loop, netlink_, {.name = kLegDeviceName, .mtu = kTunMtu},
                  handed ? inheritance.take(handed->leg_device) : os::Fd(),
                  [this](ByteView packet) { send_to_host(packet); }),
      nftables_(handed ? os::nft::Session(inheritance.take(handed->nftables)) : os::nft::Session()),
      fast_path_error_(try_labels(nftables_)),
      has_labels_(fast_path_error_.empty()) {
  netlink_.set_up(os::kLoopbackDevice);
  add_redirects();
  if (!handed) return;
  lender_ = &inheritance;
  inherited_tables_ = handed->tables;
  has_masqueraded_ = handed->has_masqueraded;
  for (const Endpoint& each : handed->addresses) addresses_.insert(each.address);
}

void HostSetup::describe(ParcelWriter& parcel) const {
  Handed handed{parcel.enclose(tun_.descriptor()), parcel.enclose(leg_device_.descriptor()),
                parcel.enclose(nftables_.descriptor())};
  std::ranges::transform(ruleset_, std::back_inserter(handed.tables), os::nft::digest_of);
  for (const IpAddress& address : addresses_) handed.addresses.push_back({address});
  handed.has_masqueraded = has_masqueraded_;
  parcel.add(Record::kHostSetup, handed);
}

void HostSetup::take_back(bool has_other_tables) {
  nftables_.forget_answers();
  if (has_other_tables) ruleset_.clear();
  restore();
}

HostSetup::~HostSetup() {
  if (lender_ != nullptr) return;
  leg_device_.read_some();  // the last resets, if no filter has carried them
  if (!blocks_when_down_) return;
  if (*blocks_when_down_) {
    log::warn(
        "when_down is block, so traffic for the other nodes stays blocked; `shortpipe unblock` lifts that");
    return;
  }
  try {
    remove_routing(netlink_);
  } catch (const std::system_error& error) {
    log::warn("some routes are left, which `shortpipe unblock` removes: {}", error.what());
  }
}

std::array<os::Redirect, 2> HostSetup::redirects() const {
  return {{{leg_device_.index(), tun_.index()}, {tun_.index(), leg_device_.index(), kToLegMark}}};
}

// Without them the daemon passes the packets itself.
void HostSetup::add_redirects() {
  try {
    for (const os::Redirect& redirect : redirects()) {
      if (!has_redirect(netlink_.socket(), redirect)) add_redirect(netlink_.socket(), redirect);
    }
  } catch (const std::system_error& error) {
    fast_path_error_ = error.what();
  }
}

void HostSetup::apply(const EdgeRole& role, const std::vector<Endpoint>& listeners) {
  // A start that fails must not lift the block of the run before it.
  if (!applied_) blocks_when_down_ = role.blocks_when_down;
  apply({role, listeners, survey_host(netlink_, role)});
  blocks_when_down_ = role.blocks_when_down;
}

bool HostSetup::follow_host() {
  HostSurvey host = survey_host(netlink_, applied_->role);
  if (host == applied_->host) return false;
  apply({applied_->role, applied_->listeners, std::move(host)});
  return true;
}

void HostSetup::apply(Applied wanted) {
  try {
    install(wanted);
  } catch (...) {
    if (applied_) install(*applied_);
    throw;
  }
  applied_ = std::move(wanted);
}

// Nothing that may be blocking traffic is removed before its successor stands.
void HostSetup::install(Applied& wanted) {
  const bool masquerades = has_masqueraded_ || wanted.role.masquerades || wanted.role.is_exit;
  Ruleset ruleset = ruleset_for({wanted.role, wanted.host, wanted.listeners, tun_.index(),
                                 leg_device_.index(), masquerades, has_labels_});
  // A table that stays keeps what its rules have learnt.
  Ruleset changed;
  std::ranges::copy_if(ruleset, std::back_inserter(changed), [this](const auto& table) {
    return std::ranges::count(ruleset_, table) == 0 &&
           (inherited_tables_.empty() || std::ranges::count(inherited_tables_, digest_of(table)) == 0);
  });
  inherited_tables_.clear();
  if (!changed.empty() && lender_ != nullptr) lender_->announce_change();
  if (!changed.empty()) nftables_.replace(changed);
  ruleset_ = std::move(ruleset);
  has_masqueraded_ = masquerades;

  std::set<Family> families;
  for (const Endpoint& listener : wanted.listeners) families.insert(listener.address.family);
  const RoutingPlan& plan = wanted.routing = plan_routing(wanted.role, families, wanted.host, tun_.index());
  const RoutingPlan present = read_routing(netlink_, tun_.index());
  addresses_.insert(plan.addresses.begin(), plan.addresses.end());
  add_missing(netlink_, tun_.index(), plan, present);
  remove_unwanted(netlink_, plan, present);
  if (addresses_ == plan.addresses) return;
  for (const IpAddress& address : std::exchange(addresses_, plan.addresses)) {
    if (!plan.addresses.contains(address)) netlink_.remove_address(tun_.index(), address);
  }
  // An address takes with it the routes that name it, even if another device has it too.
  add_missing(netlink_, tun_.index(), plan, read_routing(netlink_, tun_.index()));
}

std::vector<Damage> HostSetup::find_damage_to_devices() {
  // First, since a device that is deleted meanwhile takes its filters along, and is then the cause to name.
  const auto is_there = [this](const os::Redirect& redirect) {
    return has_redirect(netlink_.socket(), redirect);
  };
  const bool lacks_filter = fast_path_error_.empty() && !std::ranges::all_of(redirects(), is_there);
  std::vector<Damage> found;
  for (const TunDevice* device : {&tun_, &leg_device_}) {
    if (std::optional<Damage> damage = device->find_damage()) found.push_back(std::move(*damage));
  }
  if (const auto loopback = netlink_.device(os::kLoopbackDevice); loopback && !loopback->up)
    found.push_back({Damage::kLinkState, "lo was set down"});
  if (lacks_filter)
    found.push_back({Damage::kFilter,
                     fmt::format("a tc filter between {} and {} was removed", kTunName, kLegDeviceName)});
  for (const os::nft::Table& table : ruleset_) {
    if (!table.owned && !table.chains.empty() && !nftables_.holds(table))
      found.push_back(
          {Damage::kTable, fmt::format("the nftables table {} was removed or changed", table.name)});
  }
  return found;
}

std::vector<Damage> HostSetup::find_damage_to_routing() {
  const RoutingPlan& plan = applied_->routing;
  const RoutingPlan present = read_routing(netlink_, tun_.index());
  std::vector<Damage> found;
  const auto find = [&](Damage::Kind kind, const auto& items, auto is_damage, auto describe) {
    if (const auto item = std::ranges::find_if(items, is_damage); item != items.end())
      found.push_back({kind, describe(*item)});
  };
  const auto about = [](const os::KernelRoute& route) {
    return fmt::format("the route to {} in table {} was removed or changed", to_string(route.to),
                       route.table);
  };
  find(
      Damage::kAddress, plan.addresses,
      [&](const IpAddress& address) { return !present.addresses.contains(address); },
      [](const IpAddress& address) { return fmt::format("the address {} was removed", to_string(address)); });
  find(
      Damage::kRoute, std::views::values(plan.routes), [&](const auto& route) { return !present.has(route); },
      about);
  find(Damage::kRoute, present.foreign, [&](const auto& route) { return plan.is_shadowed_by(route); }, about);
  find(
      Damage::kRule, plan.rules, [&](const os::PolicyRule& rule) { return !present.rules.contains(rule); },
      [](const os::PolicyRule& rule) {
        return fmt::format("the policy rule {} was removed", rule.priority);
      });
  return found;
}

void HostSetup::restore() {
  tun_.restore();
  leg_device_.restore();
  netlink_.set_up(os::kLoopbackDevice);
  if (fast_path_error_.empty()) add_redirects();
  std::erase_if(ruleset_, [this](const auto& table) { return !table.owned && !nftables_.holds(table); });
  applied_->host = survey_host(netlink_, applied_->role);
  install(*applied_);
}

bool host_has_block() {
  os::Netlink netlink;
  return std::ranges::any_of(read_routing(netlink, 0).routes, [](const auto& entry) {
    return entry.second.type == os::KernelRoute::Type::kUnreachable;
  });
}

void clear_host() {
  const os::Fd tun = open_own_tun(kTunName);  // so that no daemon runs meanwhile
  clear_routing();
}

void clear_routing() {
  os::Netlink netlink;
  remove_routing(netlink);
  os::nft::Session().replace(std::array{block_table()});
}

}  // namespace shortpipe::relay
