#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/load.hpp"
#include "config/warnings.hpp"
#include "os/congestion.hpp"

namespace shortpipe::cli {
namespace {

struct Arguments {
  std::string file;
  std::string node;
  std::string key_file;
};

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string summary(const config::Network& network) {
  const size_t proxies =
      std::ranges::count(network.forwards, config::Forward::Kind::kProxy, &config::Forward::kind);
  return fmt::format("{}, {}, {}, {}, {}{}", counted(network.nodes.size(), "node"),
                     counted(network.segments.size(), "segment"), counted(network.chains.size(), "chain"),
                     counted(network.rules.size(), "rule"),
                     counted(network.forwards.size() - proxies, "forward"),
                     proxies == 0 ? "" : fmt::format(", {} {}", proxies, proxies == 1 ? "proxy" : "proxies"));
}

int check(const Arguments& arguments) {
  const auto& [file, node, key_file] = arguments;
  if (node.empty() != key_file.empty()) throw InputError("give --node and --key-file together, or neither");
  const config::NodeSetup setup =
      node.empty() ? config::NodeSetup{config::load_network(file, config::Purpose::kRun)}
                   : config::load_node(file, node, key_file, os::usable_congestion_controls);
  for (const auto& [place, text] : config::warnings_about(setup.network))
    fmt::print(stderr, "{}:{}:{}: warning: {}\n", printable(file), place.line, place.column, text);
  fmt::print("{}: ok{} ({})\n", printable(file), node.empty() ? "" : " for " + setup.name,
             summary(setup.network));
  return 0;
}

}  // namespace

void define_check(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.describe("Check a network file, and list every error and warning", "shortpipe check network.yaml");
  command.option("FILE", arguments->file, "The network file", {.required = true});
  command.option("--node", arguments->node, "Also check this node's key, and its algorithms on this host");
  command.option("--key-file", arguments->key_file, "That node's private key");
  command.action([arguments] { return check(*arguments); });
}

}  // namespace shortpipe::cli
