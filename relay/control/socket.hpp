#pragma once

#include <string>

#include "os/fd.hpp"

// The control socket. A client sends one word and a newline, and reads one JSON document to the end.
namespace shortpipe::relay {

// /run/shortpipe/control.sock for root, and a folder of their own for other users.
std::string default_socket_path();

// Only the daemon's user can connect. Takes the place of a dead daemon's socket, and of nothing else.
os::Fd listen_for_control(const std::string& path);

std::string ask_daemon(const std::string& path, const std::string& request);

}  // namespace shortpipe::relay
