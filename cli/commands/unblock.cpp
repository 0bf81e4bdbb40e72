#include <fmt/core.h>

#include "cli/command.hpp"
#include "relay/edge/host_setup.hpp"

namespace shortpipe::cli {

void define_unblock(Command& command) {
  command.describe("Lift the block that a stopped node with `when_down: block` has left on this host",
                   "shortpipe unblock");
  command.action([] {
    const bool was_blocked = relay::host_has_block();
    relay::clear_host();
    fmt::print("{}\n", was_blocked ? "The block is lifted: traffic takes the host's other routes."
                                   : "Nothing was blocked.");
    return 0;
  });
}

}  // namespace shortpipe::cli
