#include "cli/query.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <boost/json/parse.hpp>
#include <memory>

#include "relay/control/socket.hpp"

namespace shortpipe::cli {

void define_query(Command& command, const std::string& request,
                  std::string (*render)(const boost::json::value&)) {
  struct Arguments {
    std::string socket = relay::default_socket_path();
    bool json = false;
    bool watch = false;
  };
  const auto given = std::make_shared<Arguments>();
  command.flag("--json", given->json, "Print JSON, one document a line");
  command.flag("--watch", given->watch, "Print again every second, until interrupted");
  command.option("--socket", given->socket, "The daemon's control socket (default: " + given->socket + ")",
                 {false, "SHORTPIPE_SOCKET"});
  command.action([given, request, render] {
    const bool redraw = given->watch && !given->json && isatty(STDOUT_FILENO) != 0;
    for (;; sleep(1)) {
      const std::string answer = relay::ask_daemon(given->socket, request);
      boost::json::error_code error;
      const boost::json::value document = boost::json::parse(answer, error);
      if (error) throw std::runtime_error("the daemon's answer was cut short");
      fmt::print("{}{}", redraw ? "\033[H\033[2J" : "", given->json ? answer + '\n' : render(document));
      if (!given->watch || std::fflush(stdout) != 0) return 0;
    }
  });
}

}  // namespace shortpipe::cli
