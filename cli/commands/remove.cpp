#include <fmt/core.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/edit.hpp"
#include "config/files.hpp"
#include "config/limits.hpp"
#include "config/warnings.hpp"

namespace shortpipe::cli {

static int remove_node(const std::string& file, const std::string& name) {
  config::Edited edited;
  try {
    config::edit_file(file, config::kMaxFileSize, "a network file", [&](const std::string& text) {
      edited = config::remove_node(text, file, name);
      return edited.text;
    });
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}\nNothing was changed.", error.what()));
  }
  for (const auto& [place, text] : config::warnings_about(edited.network))
    fmt::print(stderr, "{}:{}:{}: warning: {}\n", printable(file), place.line, place.column, text);
  fmt::print(
      "Removed {0} from {1}, with its segments and chains.\n\n"
      "1. Copy {1} to every other node, and run `sudo shortpipe reload` on each. That shuts its key out.\n"
      "2. Stop {0}, and delete its key file.\n",
      name, printable(file));
  return 0;
}

void define_remove(Command& command) {
  const auto given = std::make_shared<std::pair<std::string, std::string>>();
  command.describe("Remove a node from a network file, with its segments and chains",
                   "shortpipe remove network.yaml oslo");
  command.option("FILE", given->first, "The network file. Its comments and layout are kept",
                 {.required = true});
  command.option("NAME", given->second, "The node", {.required = true});
  command.action([given] { return remove_node(given->first, given->second); });
}

}  // namespace shortpipe::cli
