#include "tools/doctor/firewall_checks.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>
#include <map>

#include "os/sysctl.hpp"
#include "relay/marks.hpp"
#include "tools/doctor/firewall_mends.hpp"
#include "tools/doctor/host_firewall.hpp"
#include "tools/doctor/mends.hpp"
#include "tools/doctor/surroundings.hpp"

namespace shortpipe::tools {
namespace {

using os::FirewallHook;
using os::PacketField;

class FirewallCheck {
 public:
  FirewallCheck(const relay::EdgeRole& role, const HostFirewall& firewall, Family family, Findings& findings)
      : role_(role), firewall_(firewall), family_(family), findings_(findings) {}

  void run() {
    check_forwarding();
    if (role_.shares_hosts) check_half_seen_flows();
    if (!relay::of_family(role_.own, family_).empty()) {
      check_legs();
      check_programs();
    }
    check_lanes(IPPROTO_TCP);
    if (role_.needs_quic) check_lanes(IPPROTO_UDP);
  }

 private:
  void check_forwarding() {
    for (const Lan& lan : find_lans(role_.subnets, family_)) {
      // Without a file, the subnet is only an example.
      const bool is_known = !role_.remote.empty();
      const std::string device = is_known ? lan.device : "";
      const auto near = is_known ? relay::of_family(role_.subnets, family_) : std::vector<Prefix>();
      const auto far = role_.uses_exit ? std::vector<Prefix>() : remote_;
      check_forwarding(
          {{FirewallHook::kForward, family_, device, relay::kTunName, IPPROTO_TCP, 0, near, far},
           {FirewallHook::kForward, family_, relay::kTunName, device, IPPROTO_TCP, 0, remote_, near}});
    }
    const std::vector<Prefix> served = relay::of_family(role_.served, family_);
    if (served.empty() || uplinks_.empty()) return;
    check_forwarding(
        {{FirewallHook::kForward, family_, relay::kTunName, uplinks_.back(), IPPROTO_TCP, 0, served}});
  }

  // To accept one direction, or some hosts or ports, is a policy and not a fault.
  void check_forwarding(const std::vector<Traffic>& directions) {
    std::map<std::string, std::vector<std::pair<Obstacle, const Traffic*>>> by_chain;
    for (const Traffic& traffic : directions) {
      for (const Obstacle& obstacle : firewall_.obstacles_to(traffic))
        by_chain[obstacle.name(traffic.hook)].emplace_back(obstacle, &traffic);
    }
    for (const auto& [chain, stopped] : by_chain) {
      const auto& [obstacle, traffic] = stopped.front();
      const bool is_one_way = stopped.size() < directions.size();
      const bool has_exceptions =
          std::ranges::any_of(stopped, [](const auto& it) { return it.first.fate.exceptions.has_value(); });
      const char* which = !is_one_way                             ? "through"
                          : traffic->in_device == relay::kTunName ? "that come from"
                                                                  : "that go into";
      report(is_one_way || has_exceptions ? Verdict::kWarning : Verdict::kProblem, obstacle, *traffic,
             fmt::format("drops connections {} {}{}", which, relay::kTunName,
                         has_exceptions ? ", but for those that its rules choose" : ""));
    }
  }

  // Once the hosts send by its partner, conntrack here sees no ACKs, and takes the data for out of window.
  void check_half_seen_flows() {
    const std::string liberal = "net.netfilter.nf_conntrack_tcp_be_liberal";
    if (os::read_sysctl(liberal) != 0 || relay::of_family(role_.subnets, family_).empty()) return;
    const Traffic data{
        .family = family_, .in_device = relay::kTunName, .protocol = IPPROTO_TCP, .is_invalid = true};
    for (const Obstacle& obstacle : firewall_.obstacles_to(data)) {
      const std::string text = obstacle.name(data.hook) +
                               " drops invalid packets, so flows stall if their hosts' gateway moves to the "
                               "site's other edge";
      if (obstacle.fate.exceptions || std::ranges::count(findings_, text, &Finding::text) > 0) continue;
      findings_.push_back({Verdict::kWarning, "firewall", text, set_conntrack_sysctl(liberal + "=1")});
    }
  }

  void check_legs() {
    for (const Traffic& traffic : {Traffic{.hook = FirewallHook::kInput,
                                           .family = family_,
                                           .in_device = "lo",
                                           .protocol = IPPROTO_TCP,
                                           .is_leg = true},
                                   Traffic{.hook = FirewallHook::kOutput,
                                           .family = family_,
                                           .out_device = "lo",
                                           .protocol = IPPROTO_TCP,
                                           .is_leg = true}}) {
      for (const Obstacle& obstacle : firewall_.obstacles_to(traffic)) {
        report(obstacle.fate.exceptions ? Verdict::kWarning : Verdict::kProblem, obstacle, traffic,
               "drops split flows, which end on lo");
      }
    }
  }

  // A rule that names the device or the other sites shows that someone has decided what may pass.
  void check_programs() {
    const Traffic in{FirewallHook::kInput, family_, relay::kTunName, "", IPPROTO_TCP, 0, remote_};
    for (const Obstacle& obstacle : firewall_.obstacles_to(in)) {
      if (!obstacle.fate.excepts_by(PacketField::kInDevice) &&
          !obstacle.fate.excepts_by(PacketField::kSource))
        report(Verdict::kWarning, obstacle, in,
               "keeps the other sites from this host's own ports, but for any that are open to all");
    }
    const Traffic out{FirewallHook::kOutput, family_, "", relay::kTunName, IPPROTO_TCP, 0, {}, remote_};
    for (const Obstacle& obstacle : firewall_.obstacles_to(out)) {
      if (!obstacle.fate.excepts_by(PacketField::kOutDevice) &&
          !obstacle.fate.excepts_by(PacketField::kDestination))
        report(Verdict::kWarning, obstacle, out, "keeps programs on this host from the other sites");
    }
  }

  void check_lanes(uint8_t protocol) {
    const char* transport = protocol == IPPROTO_UDP ? " for QUIC" : "";
    for (const uint16_t port : role_.lane_ports) {
      check_lane({.hook = FirewallHook::kInput, .family = family_, .protocol = protocol, .port = port},
                 &Traffic::in_device, fmt::format("blocks the lane port {}{}", port, transport));
    }
    const auto peer =
        std::ranges::find(role_.peers, family_, [](const Endpoint& it) { return it.address.family; });
    if (peer == role_.peers.end() && role_.lane_ports.empty()) return;
    const uint16_t port = peer != role_.peers.end() ? peer->port : *role_.lane_ports.begin();
    check_lane({.hook = FirewallHook::kOutput, .family = family_, .protocol = protocol, .port = port},
               &Traffic::out_device, fmt::format("blocks lanes to port {}{}", port, transport));
  }

  // One open uplink is enough, and so is a rule that opens the port to some addresses. A segment needs only
  // one of its nodes to dial.
  void check_lane(Traffic traffic, std::string Traffic::* uplink, const std::string& effect) {
    std::vector<Obstacle> obstacles;
    for (const std::string& device : uplinks_) {
      traffic.*uplink = device;
      obstacles = firewall_.obstacles_to(traffic);
      std::erase_if(obstacles,
                    [](const Obstacle& it) { return it.fate.excepts_by(PacketField::kDestinationPort); });
      if (obstacles.empty()) return;
    }
    for (const Obstacle& obstacle : obstacles) {
      report(obstacle.fate.drop->names_port ? Verdict::kProblem : Verdict::kWarning, obstacle, traffic,
             effect + (obstacle.fate.exceptions ? ", unless a wider rule accepts it" : ""));
    }
  }

  void report(Verdict verdict, const Obstacle& obstacle, const Traffic& traffic, const std::string& effect) {
    std::string text = obstacle.name(traffic.hook) + ' ' + effect;
    const auto is_reported = [&] { return std::ranges::count(findings_, text, &Finding::text) > 0; };
    if (!is_reported() && family_ == Family::kIpv6 && !obstacle.table->family) text += " (IPv6)";
    if (is_reported()) return;
    findings_.push_back({verdict, "firewall", text,
                         command_to_accept(*obstacle.table, obstacle.chain, *obstacle.fate.drop, traffic)});
  }

  const relay::EdgeRole& role_;
  const HostFirewall& firewall_;
  Family family_;
  Findings& findings_;
  std::vector<Prefix> remote_ = relay::of_family(role_.remote, family_);
  std::vector<std::string> uplinks_ = find_uplinks(role_, family_);
};

}  // namespace

Findings check_firewall(const relay::EdgeRole& role) {
  Findings findings;
  try {
    const HostFirewall firewall;
    for (const Family family : {Family::kIpv4, Family::kIpv6})
      FirewallCheck(role, firewall, family, findings).run();
    if (!firewall.error().empty()) throw std::runtime_error(firewall.error());
  } catch (const std::runtime_error& error) {
    findings.push_back({Verdict::kWarning, "firewall",
                        fmt::format("cannot read the firewall: {}", error.what()), "nft list ruleset"});
  }
  if (findings.empty())
    findings.push_back({Verdict::kOk, "firewall", "no chain is seen to drop this node's traffic"});
  return findings;
}

}  // namespace shortpipe::tools
