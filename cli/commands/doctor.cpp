#include "tools/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "tools/control/socket.hpp"
#include "tools/control/socket_search.hpp"

namespace shortpipe::cli {
namespace {

using tools::Finding;
using tools::Verdict;

struct Arguments {
  std::string file;
  std::string node;
  std::string key_file;
  std::string socket = tools::default_socket_path();
};

std::string render(const tools::Findings& findings) {
  constexpr std::array kWords{"ok", "warning", "PROBLEM"};
  std::vector<TableRow> rows;
  std::set<std::string> offered;
  for (const Finding& finding : findings) {
    rows.push_back({kWords.at(static_cast<size_t>(finding.verdict)), finding.topic, printable(finding.text)});
    // Some commands fail if they are run twice.
    if (!finding.mend.empty() && !offered.insert(finding.mend).second) {
      const size_t end = finding.mend.find('\n');
      rows.push_back({"", "",
                      "$ # as above: " + printable(finding.mend.substr(0, end)) +
                          (end != std::string::npos ? " ..." : "")});
      continue;
    }
    std::istringstream commands(finding.mend);
    for (std::string command; std::getline(commands, command);)
      rows.push_back({"", "", "$ " + printable(command)});
  }
  return format_table(rows);
}

int doctor(Arguments arguments) {
  auto& [file, node, key_file, socket] = arguments;
  // A container image presets the paths, which alone name no node.
  const char* preset = std::getenv("SHORTPIPE_CONFIG");
  if (node.empty() && preset != nullptr && file == preset) file = key_file = "";
  if (file.empty() != node.empty() || file.empty() != key_file.empty())
    throw InputError("give FILE, --node and --key-file together, or none of them");
  if (socket == tools::default_socket_path()) socket = tools::find_control_socket();
  const tools::Findings findings =
      file.empty() ? tools::examine_host(socket) : tools::examine_node(file, node, key_file, socket);
  const auto problems = std::ranges::count(findings, Verdict::kProblem, &Finding::verdict);
  fmt::print(
      "{}\n{} problem(s), {} warning(s).{}\n", render(findings), problems,
      std::ranges::count(findings, Verdict::kWarning, &Finding::verdict),
      file.empty() ? " Give FILE, --node and --key-file to check a node's key and neighbours too." : "");
  return problems > 0 ? kExitFailure : 0;
}

}  // namespace

void define_doctor(Command& command) {
  const auto given = std::make_shared<Arguments>();
  command.describe("Look for what would stop or slow a node on this host, and say how to mend it",
                   "shortpipe doctor network.yaml --node tokyo --key-file tokyo.key");
  command.option("FILE", given->file, "The network file", {false, "SHORTPIPE_CONFIG"});
  command.option("--node", given->node, "This node's name in the file", {false, "SHORTPIPE_NODE"});
  command.option("--key-file", given->key_file, "This node's private key", {false, "SHORTPIPE_KEY_FILE"});
  command.option("--socket", given->socket,
                 "A running daemon's control socket (default: " + given->socket + ")",
                 {false, "SHORTPIPE_SOCKET"});
  command.action([given] { return doctor(*given); });
}

}  // namespace shortpipe::cli
