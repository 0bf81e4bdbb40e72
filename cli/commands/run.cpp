#include <memory>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "cli/command.hpp"
#include "os/congestion.hpp"
#include "relay/control/socket.hpp"
#include "relay/daemon.hpp"
#include "relay/log.hpp"

namespace shortpipe::cli {

void define_run(Command& command) {
  struct Arguments {
    std::string file;
    std::string node;
    std::string key_file;
    std::string socket = relay::default_socket_path();
    std::string log_level = "info";
    std::string path_timeout = "60s";
  };
  const auto given = std::make_shared<Arguments>();
  command.describe("Run one node of the network");
  command.option("FILE", given->file, "The network file", {true, "SHORTPIPE_CONFIG"});
  command.option("--node", given->node, "This node's name in the file", {true, "SHORTPIPE_NODE"});
  command.option("--key-file", given->key_file, "This node's private key", {true, "SHORTPIPE_KEY_FILE"});
  command.option("--socket", given->socket, "The control socket (default: " + given->socket + ")",
                 {false, "SHORTPIPE_SOCKET"});
  command.option("--log-level", given->log_level, "The least severe messages to log (default: info)",
                 {false, "SHORTPIPE_LOG_LEVEL", relay::log::level_names()});
  command.option("--path-timeout", given->path_timeout,
                 "How long a flow waits for its broken chain (default: 60s)",
                 {false, "SHORTPIPE_PATH_TIMEOUT"});
  command.action([given] {
    relay::DaemonOptions options{.control_socket = given->socket};
    try {
      options.path_timeout = parse_duration(given->path_timeout);
    } catch (const InputError& error) {
      throw InputError(std::string("--path-timeout: ") + error.what());
    }
    const config::NodeSetup setup =
        config::load_node(given->file, given->node, given->key_file, os::usable_congestion_controls);
    relay::log::start(given->log_level);
    relay::run_daemon(setup, options);
    return 0;
  });
}

}  // namespace shortpipe::cli
