#include <fmt/core.h>

#include <boost/json/value.hpp>
#include <memory>

#include "cli/query.hpp"

namespace shortpipe::cli {

void define_reload(Command& command) {
  command.describe("Make a running node read its network file and key again, and wait for the result",
                   "shortpipe reload");
  const auto socket = std::make_shared<std::string>();
  define_socket(command, *socket);
  command.action([socket] {
    fmt::print("Reloaded. The node runs version {} of the file.\n", text_at(ask("reload", *socket), "file"));
    return 0;
  });
}

}  // namespace shortpipe::cli
