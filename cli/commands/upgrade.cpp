#include <fmt/core.h>

#include <boost/json/value.hpp>
#include <memory>

#include "cli/query.hpp"

namespace shortpipe::cli {

void define_upgrade(Command& command) {
  command.describe("Make a running node hand over, with its flows, to the program now at its path",
                   "shortpipe upgrade");
  const auto socket = std::make_shared<std::string>();
  define_socket(command, *socket);
  command.action([socket] {
    if (!ask("status", *socket).at("counters").as_object().contains("handovers"))
      throw std::runtime_error(
          "the running daemon is of a release that cannot hand over; restart it instead");
    const boost::json::value result = ask("upgrade", *socket);
    fmt::print("Upgraded. Process {} has taken over, with {} flow(s).\n", result.at("pid").to_number<int>(),
               result.at("flows").to_number<uint64_t>());
    return 0;
  });
}

}  // namespace shortpipe::cli
