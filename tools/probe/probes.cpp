#include "tools/probe/probes.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/values.hpp"
#include "tools/probe/run_length.hpp"
#include "tools/probe/speedtest.hpp"
#include "tools/probe/trace.hpp"

namespace shortpipe::tools {

using namespace probe;

static std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

// Another node's call to this one.
class Probes::Caller {
 public:
  Caller(Probes& probes, tunnel::NodeId origin)
      : probes_(probes),
        ends_at_(probes.station_.node.now() + kLongestCall),
        agent_(probes.station_, origin),
        call_(probes.station_.loop, [this] { serve(); }),
        lease_(probes.station_.loop) {
    renew();
  }

  std::unique_ptr<tunnel::Leg> leg() { return call_.leg(); }

 private:
  void serve() {
    while (const auto question = call_.next<Question>()) {
      call_.send(agent_.answer(*question));
      renew();
    }
    if (call_.ended() || call_.broken() || probes_.station_.node.now() > ends_at_) hang_up();
  }

  void renew() {
    lease_.start(kLease, [this] { hang_up(); });
  }

  void hang_up() {
    probes_.callers_.remove_if([this](const Caller& caller) { return &caller == this; });
  }

  Probes& probes_;
  Time ends_at_;
  Agent agent_;
  Call call_;
  Timer lease_;
};

Probes::Probes(Loop& loop, tunnel::Node& node) : station_{loop, node} {}

Probes::~Probes() = default;

std::unique_ptr<tunnel::Leg> Probes::dial(const tunnel::Open& request, tunnel::NodeId origin) {
  if (request.forward == kSinkService)
    return station_.holder ? station_.holder->open_sink() : Stream::refusing_leg(tunnel::Cause::kRefused);
  if (request.forward != kAskService) return nullptr;
  if (callers_.size() >= kMaxCalls) return Stream::refusing_leg(tunnel::Cause::kOverloaded);
  return callers_.emplace_back(*this, origin).leg();
}

std::unique_ptr<Job> Probes::start(std::string_view request, Reply& reply) {
  constexpr std::string_view kOfBond = "-bond";
  std::string_view command = take_word(request);
  const Paths paths = command.ends_with(kOfBond) ? Paths::kBond : Paths::kBest;
  if (paths == Paths::kBond) command.remove_suffix(kOfBond.size());
  try {
    if (command == "trace-to") return start_address_trace(request, reply);
    if (command == "trace") return std::make_unique<Trace>(station_, reply, other_node(request), paths);
    return command == "speedtest" ? start_speedtest(request, paths, reply) : nullptr;
  } catch (const InputError& error) {
    reply.finish(describe_bad_input(error.what()));
    return std::make_unique<Job>();
  }
}

// An address for a host behind this node.
static IpAddress own_source(const tunnel::Settings& settings, Family family) {
  for (const Prefix& prefix :
       std::ranges::find(settings.nodes, settings.self, &tunnel::Settings::Node::name)->prefixes) {
    if (prefix.address.family == family) return likely_hosts(prefix).at(0);
  }
  throw InputError(fmt::format("{} has no IPv{} `ip` or subnet, so no such traffic enters there",
                               settings.self, static_cast<int>(family)));
}

// PROTOCOL SOURCE DESTINATION, where the source may be `-`.
std::unique_ptr<Job> Probes::start_address_trace(std::string_view arguments, Reply& reply) {
  const tunnel::Settings& settings = station_.node.settings();
  const uint8_t protocol = config::parse_protocol(take_word(arguments)).at(0);
  const std::string_view from = take_word(arguments);
  if (std::ranges::count(settings.nodes, arguments, &tunnel::Settings::Node::name) > 0)
    return std::make_unique<Trace>(station_, reply, other_node(arguments), Paths::kBest);

  const HostPort to = config::parse_host_port(arguments, 0);
  const IpAddress destination = config::parse_ip(to.host);
  const IpAddress source = from == "-" ? own_source(settings, destination.family) : config::parse_ip(from);
  if (source.family != destination.family)
    throw InputError("--from: give an address of the destination's family");
  constexpr uint16_t kEphemeralPort = 49152;
  const bool is_icmp6 = protocol == IPPROTO_ICMP && !destination.is_v4();
  return std::make_unique<Trace>(
      station_, reply,
      Attempt{
          is_icmp6 ? uint8_t{IPPROTO_ICMPV6} : protocol, {source, kEphemeralPort}, {destination, to.port}});
}

std::unique_ptr<Job> Probes::start_speedtest(std::string_view arguments, Paths paths, Reply& reply) {
  const Duration run_length = parse_run_length(take_word(arguments));
  const tunnel::NodeId destination = other_node(arguments);
  const std::optional<tunnel::Route> route = station_.node.route_to(destination);
  if (!route) {
    reply.finish(describe_failure(fmt::format("no chain to {0} is up; `shortpipe trace {0}` says why",
                                              station_.node.name_of(destination))));
    return std::make_unique<Job>();
  }
  const bool far_edge_bonds = paths == Paths::kBest || !runs_older_release(station_.node, destination);
  std::vector<Way> bond;
  if (paths == Paths::kBond && far_edge_bonds) {
    for (const tunnel::Route& path : station_.node.paths_to(destination))
      bond.push_back({path, station_.node.follow(path).nodes});
  }
  TestPlan plan =
      bond.empty() ? plan_chain_test({*route, station_.node.follow(*route).nodes}) : plan_bond_test(bond);
  const auto runs = static_cast<Duration::rep>(plan.loads.size());
  if (run_length * runs > kLongestTest) {
    throw InputError(fmt::format("--duration: this {} needs {} runs, so give at most {}s",
                                 bond.empty() ? "chain" : "bond", runs, kLongestTest / runs / 1s));
  }
  return std::make_unique<Speedtest>(station_, reply, std::move(plan), run_length, far_edge_bonds);
}

tunnel::NodeId Probes::other_node(std::string_view name) const {
  const tunnel::Settings& settings = station_.node.settings();
  std::vector<std::string_view> others;
  for (const tunnel::Settings::Node& node : settings.nodes) {
    if (node.name == settings.self) continue;
    if (lower_case(node.name) == lower_case(name)) return tunnel::node_id(node.name);
    others.push_back(node.name);
  }
  const bool is_self = lower_case(name) == lower_case(settings.self);
  throw InputError(is_self ? quote(name) + " is this node; name another"
                           : "the network has no node " + quote(name) + suggest(name, others));
}

}  // namespace shortpipe::tools
