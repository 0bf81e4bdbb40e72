#pragma once

#include <boost/json/fwd.hpp>

#include "cli/command.hpp"

namespace shortpipe::cli {

// Makes `command` ask the daemon and print the answer, with --json, --watch and --socket.
void define_query(Command& command, const std::string& request,
                  std::string (*render)(const boost::json::value&));

}  // namespace shortpipe::cli
