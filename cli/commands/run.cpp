#include <memory>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "cli/command.hpp"
#include "config/values.hpp"
#include "daemon/daemon.hpp"
#include "runtime/log.hpp"
#include "tools/control/socket.hpp"

namespace shortpipe::cli {

static auto parse_option(const std::string& option, const std::string& text, const auto& parse) {
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(option + ": " + error.what());
  }
}

static Endpoint parse_http(std::string_view text) {
  return config::parse_listen(text, config::kDefaultHttpPort);
}

void define_run(Command& command) {
  struct Arguments {
    daemon::DaemonOptions daemon{.control_socket = tools::default_socket_path()};
    std::string http;
    std::string log_level = "info";
    std::string log_format = "text";
    std::string path_timeout = "60s";
    std::string drain_timeout = "8s";  // Docker kills a container after 10
  };
  const auto given = std::make_shared<Arguments>();
  daemon::DaemonOptions& daemon = given->daemon;
  command.describe("Run one node of the network",
                   "shortpipe run network.yaml --node tokyo --key-file tokyo.key");
  command.option("FILE", daemon.file, "The network file", {true, "SHORTPIPE_CONFIG"});
  command.option("--node", daemon.node, "This node's name in the file", {true, "SHORTPIPE_NODE"});
  command.option("--key-file", daemon.key_file, "This node's private key", {true, "SHORTPIPE_KEY_FILE"});
  command.option("--socket", daemon.control_socket,
                 "The control socket (default: " + daemon.control_socket + ")", {false, "SHORTPIPE_SOCKET"});
  command.option("--http", given->http,
                 "IP[:PORT] for the dashboard, metrics and probes, in place of the file's",
                 {false, "SHORTPIPE_HTTP"});
  command.flag("--watch", daemon.watch, "Reload when the network file or the key file changes");
  command.flag("--take-over", daemon.take_over,
               "Take the place of the daemon on --socket, with its flows, if one runs");
  command.option("--log-level", given->log_level, "The least severe messages to log (default: info)",
                 {false, "SHORTPIPE_LOG_LEVEL", log::level_names()});
  command.option("--log-format", given->log_format, "How to write the log (default: text)",
                 {false, "SHORTPIPE_LOG_FORMAT", log::format_names()});
  command.option("--path-timeout", given->path_timeout,
                 "How long a flow waits while it has no path (default: 60s)",
                 {false, "SHORTPIPE_PATH_TIMEOUT"});
  command.option("--drain-timeout", given->drain_timeout,
                 "How long a stopping node lets its flows finish (default: 8s)",
                 {false, "SHORTPIPE_DRAIN_TIMEOUT"});
  command.action([given] {
    given->daemon.path_timeout = parse_option("--path-timeout", given->path_timeout, parse_duration);
    given->daemon.drain_timeout = parse_option("--drain-timeout", given->drain_timeout, parse_duration);
    if (!given->http.empty()) given->daemon.http = parse_option("--http", given->http, parse_http);
    const log::Scope logging(given->log_level, given->log_format);
    daemon::run_daemon(given->daemon);
    return 0;
  });
}

}  // namespace shortpipe::cli
