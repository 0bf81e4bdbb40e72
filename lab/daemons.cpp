#include "lab/daemons.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <stdexcept>
#include <thread>

#include "config/load.hpp"
#include "lab/steering.hpp"

namespace shortpipe::lab {
namespace {

// Handshakes over a link that loses a fifth of its packets back off for many seconds.
constexpr Duration kStartTimeout = 60s;
constexpr size_t kLogExcerpt = 2000;

}  // namespace

Daemons::Daemons(const Testbed& testbed, std::string program, const Rule& rule, const std::string& log_level)
    : testbed_(testbed), program_(std::move(program)) {
  config::Network network = steered_network(testbed.layout(), rule);
  for (size_t node = 0; node < network.nodes.size(); ++node) {
    const PrivateKey key = crypto::generate_key();
    config::write_key_file(file_of(node, "key"), key);
    network.nodes[node].public_keys = {crypto::public_key_of(key)};
  }
  const std::string network_file = testbed.directory() + "/network.yaml";
  os::write_file(network_file, config::to_yaml(network));

  for (size_t node = 0; node < network.nodes.size(); ++node) {
    const os::NetNamespace::Visit visit(testbed.node(node));
    processes_.emplace_back(
        os::Arguments{program_, "run", network_file, "--node", network.nodes[node].name, "--key-file",
                      file_of(node, "key"), "--socket", socket(node), "--log-level", log_level},
        os::open_for_writing(log(node)));
  }
  wait_until_ready();
}

std::optional<boost::json::object> Daemons::status(size_t node) const {
  const os::Outcome outcome = os::run_to_end({program_, "status", "--json", "--socket", socket(node)});
  if (outcome.exit_code != 0) return std::nullopt;
  return boost::json::parse(outcome.output).as_object();
}

void Daemons::require_running() {
  for (size_t node = 0; node < processes_.size(); ++node) {
    if (!processes_[node].has_ended()) continue;
    throw std::runtime_error(fmt::format("node {} exited with status {}:\n{}", testbed_.layout().name(node),
                                         processes_[node].wait(), end_of_log(node)));
  }
}

// Numbered, since a long name would not fit in a socket's address.
std::string Daemons::file_of(size_t node, const char* extension) const {
  return fmt::format("{}/node{}.{}", testbed_.directory(), node + 1, extension);
}

std::string Daemons::end_of_log(size_t node) const {
  const std::string text = os::read_file(log(node));
  return text.size() <= kLogExcerpt ? text : text.substr(text.find('\n', text.size() - kLogExcerpt) + 1);
}

bool Daemons::reaches_other_edges(size_t edge) const {
  const auto state = status(edge);
  if (!state) return false;
  const Layout& layout = testbed_.layout();
  const boost::json::array& reachable = state->at("reachable").as_array();
  const auto next_hops = layout.next_hops_to(edge);
  for (size_t other = 0; other < layout.size(); ++other) {
    if (!layout.is_edge(other) || !next_hops[other]) continue;
    if (std::ranges::count(reachable, boost::json::value(layout.name(other))) == 0) return false;
  }
  return true;
}

// With any that run beside it.
bool Daemons::is_up(Hop hop) const {
  const Layout& layout = testbed_.layout();
  const auto state = status(layout.graph().from(hop));
  return state &&
         std::ranges::all_of(state->at("segments").as_array(), [&](const boost::json::value& segment) {
           return segment.at("to").as_string() != layout.name(layout.graph().to(hop)) ||
                  segment.at("state").as_string() == "up";
         });
}

void Daemons::wait_for(const std::function<bool()>& condition, size_t node, const std::string& goal) {
  const auto deadline = std::chrono::steady_clock::now() + kStartTimeout;
  while (!condition()) {
    require_running();
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(fmt::format("node {} did not reach {} within {}:\n{}",
                                           testbed_.layout().name(node), goal, to_string(kStartTimeout),
                                           end_of_log(node)));
    }
    std::this_thread::sleep_for(50ms);
  }
}

void Daemons::wait_until_ready() {
  const Layout& layout = testbed_.layout();
  for (size_t node = 0; node < layout.size(); ++node) {
    if (layout.is_edge(node)) wait_for([&] { return reaches_other_edges(node); }, node, "the other edges");
  }
  if (!layout.has_several_paths()) return;
  // Or else a transfer would start on whichever path came up first.
  for (const Hop hop : layout.all_hops()) {
    wait_for([&] { return is_up(hop); }, layout.graph().from(hop),
             layout.name(layout.graph().to(hop)) + " on every segment");
  }
}

}  // namespace shortpipe::lab
