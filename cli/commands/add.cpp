#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/edit.hpp"
#include "config/files.hpp"
#include "config/limits.hpp"

namespace shortpipe::cli {
namespace {

struct Arguments {
  std::string file;
  config::Addition addition;
  bool no_ip = false;
};

void print_next_steps(const Arguments& given, const config::Network& network) {
  const config::Node& node = network.nodes.back();
  const std::string file = printable(given.file);
  fmt::print("Added {0} to {1}{2}, and wrote {0}.key\n\n", node.name, file,
             node.ips.empty() ? "" : ", with the ip " + to_string(node.ips[0]));
  fmt::print(
      "1. Copy {} to every node, and run `sudo shortpipe reload` on each that is running. Their flows go "
      "on.\n",
      file);
  fmt::print("2. Copy {0}.key to {0} only.{1}\n", node.name,
             node.address
                 ? fmt::format(" Open {} to its neighbours, for TCP and UDP.", to_string(*node.address))
                 : "");
  fmt::print("3. Start it:\n     {0}shortpipe run {1} --node {2} --key-file {2}.key\n",
             node.has_hosts() ? "sudo " : "", file, node.name);
  fmt::print("4. On any node, see that all have the new file:\n     sudo shortpipe status --all\n");
  if (node.subnets.empty()) return;
  std::vector<std::string> subnets(node.subnets.size());
  std::ranges::transform(node.subnets, subnets.begin(),
                         [](const Prefix& subnet) { return to_string(subnet); });
  fmt::print(
      "5. Turn on forwarding at {0}, and route its hosts to the other sites by way of it.\n"
      "   At each other site, route {1} by way of that site's node.\n",
      node.name, fmt::join(subnets, " and "));
}

int add(Arguments& given) {
  if (given.addition.neighbours.empty())
    throw InputError("give the nodes that it has segments to, as --via NODE");
  const PrivateKey key = crypto::generate_key();
  given.addition.key = crypto::public_key_of(key);
  given.addition.wants_ip = !given.no_ip;
  config::Network network;
  std::string written_key;
  try {
    config::edit_file(given.file, config::kMaxFileSize, "a network file", [&](const std::string& text) {
      config::Edited edited = config::add_node(text, given.file, given.addition);
      network = std::move(edited.network);
      const std::string key_file = network.nodes.back().name + ".key";
      config::write_key_file(key_file, key);
      written_key = key_file;
      return edited.text;
    });
  } catch (const InputError& error) {
    if (!written_key.empty()) std::remove(written_key.c_str());
    throw InputError(fmt::format("{}\nNothing was changed.", error.what()));
  }
  print_next_steps(given, network);
  return 0;
}

}  // namespace

void define_add(Command& command) {
  const auto given = std::make_shared<Arguments>();
  command.describe("Add a node and its segments to a network file, and write its key file",
                   "shortpipe add network.yaml oslo=osl.example.net,10.4.0.0/24 --via frankfurt");
  command.option("FILE", given->file, "The network file. Its comments and layout are kept",
                 {.required = true});
  command.option("NODE", given->addition.description,
                 "NAME=HOST[:PORT][,SUBNET...]. Leave HOST empty for a node behind NAT", {.required = true});
  command.list("--via", given->addition.neighbours, "The nodes that it has segments to");
  command.flag("--no-ip", given->no_ip,
               "Give it no address of its own. Without subnets, it then needs no privilege");
  command.option("--proxy", given->addition.proxy,
                 "It dials through this HTTP proxy: http://[USER@]HOST:PORT");
  command.action([given] { return add(*given); });
}

}  // namespace shortpipe::cli
