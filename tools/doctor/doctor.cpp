#include "tools/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/congestion.hpp"
#include "tools/doctor/daemon_checks.hpp"
#include "tools/doctor/firewall_checks.hpp"
#include "tools/doctor/neighbour_checks.hpp"
#include "tools/doctor/network_checks.hpp"
#include "tools/doctor/process_checks.hpp"
#include "tools/doctor/sysctl_checks.hpp"

namespace shortpipe::tools {
namespace {

void append(Findings& findings, Findings more) { std::ranges::move(more, std::back_inserter(findings)); }

Findings examine_role(const relay::EdgeRole& role) {
  Findings findings;
  if (!role.own.empty()) {
    append(findings, check_edge_needs());
    append(findings, check_sysctls(role));
  }
  if (has_net_admin()) append(findings, check_firewall(role));
  return findings;
}

// Unlike `run`, this goes on with a wrong key or a missing algorithm.
config::NodeSetup load_leniently(const std::string& file, const std::string& node,
                                 const std::string& key_file) {
  config::NodeSetup setup{.network = config::load_network(file, config::Purpose::kRun)};
  const config::Node* self = setup.network.find_node(node);
  if (self == nullptr) {
    std::vector<std::string_view> names;
    names.reserve(setup.network.nodes.size());
    for (const config::Node& known : setup.network.nodes) names.emplace_back(known.name);
    throw InputError(fmt::format("{} has no node {}{}", printable(file), quote(node), suggest(node, names)));
  }
  setup.name = self->name;
  setup.key = config::read_key_file(key_file);
  return setup;
}

Finding check_key(const config::NodeSetup& setup, const std::string& key_file) {
  const PublicKey key = crypto::public_key_of(setup.key);
  const auto has_key = [&](const config::Node& node) {
    return std::ranges::count(node.public_keys, key) > 0;
  };
  if (has_key(setup.self()))
    return {Verdict::kOk, "key", fmt::format("{} is the key of {}", key_file, setup.name)};
  const std::string mismatch =
      fmt::format("the key in {} does not match the public_key of {}", key_file, setup.name);
  if (const auto owner = std::ranges::find_if(setup.network.nodes, has_key);
      owner != setup.network.nodes.end()) {
    return {Verdict::kProblem, "key", fmt::format("{}; it is the key of {}", mismatch, owner->name),
            fmt::format("shortpipe run FILE --node {0} --key-file {0}.key", setup.name)};
  }
  return {Verdict::kProblem, "key", fmt::format("{}; its public key is {}", mismatch, config::to_string(key)),
          fmt::format("shortpipe pubkey KEY_FILE  # and make that the public_key of {} in every node's file",
                      setup.name)};
}

Findings check_named_algorithms(const config::NodeSetup& setup) {
  std::vector<std::string> named;
  for (const config::Segment& segment : setup.network.segments) {
    if (segment.transport == Transport::kQuic) continue;
    for (const size_t side : {0, 1}) {
      const std::optional<std::string>& name = segment.sent_by[side].congestion;
      if (segment.between[side] == setup.name && name && std::ranges::count(named, *name) == 0)
        named.push_back(*name);
    }
  }
  const std::vector<std::string> usable = os::usable_congestion_controls(named);
  Findings findings;
  for (const std::string& name : named) {
    if (std::ranges::count(usable, name) == 0) findings.push_back(report_unusable_algorithm(name, usable));
  }
  return findings;
}

}  // namespace

Findings examine_host(const std::string& control_socket) {
  relay::EdgeRole typical;
  typical.own = typical.subnets = {*Prefix::parse("10.0.0.0/24")};
  Findings findings = examine_role(typical);
  for (Finding& finding : findings) finding.verdict = std::min(finding.verdict, Verdict::kWarning);
  append(findings, check_resources());
  append(findings, check_daemon(control_socket));
  return findings;
}

Findings examine_node(const std::string& file, const std::string& node, const std::string& key_file,
                      const std::string& control_socket) {
  const config::NodeSetup setup = load_leniently(file, node, key_file);
  const relay::EdgeRole role(setup.network, setup.self());
  Findings findings = examine_role(role);
  if (!role.own.empty()) append(findings, check_networks(role));
  append(findings, check_resources());
  append(findings, check_named_algorithms(setup));
  findings.push_back(check_key(setup, key_file));
  append(findings, check_neighbours(setup));
  append(findings, check_daemon(control_socket));
  return findings;
}

}  // namespace shortpipe::tools
