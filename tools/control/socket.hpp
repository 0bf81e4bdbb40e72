#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "os/fd.hpp"

// The control socket. A client sends one line, and reads to the end: one JSON document, or for a slow request
// one a line, of which the last is the result.
namespace shortpipe::tools {

// /run/shortpipe/control.sock for root, and a folder of their own for other users.
std::string default_socket_path();
// The user, other than root, whose default this path is.
std::optional<uid_t> user_of_socket(const std::string& path);
// Something listens there, though it may be too stuck to answer.
bool is_listened_on(const std::string& path);

// Only the daemon's user can connect. Takes the place of a dead daemon's socket, and of nothing else.
os::Fd listen_for_control(const std::string& path);

// None if no daemon is there. Throws if one may be, and cannot be reached.
os::Fd connect_if_running(const std::string& path);
std::string ask_daemon(const std::string& path, const std::string& request);
// Hands over each line of a slow answer as it comes.
void follow_daemon(const std::string& path, const std::string& request,
                   const std::function<void(std::string_view line)>& take);

}  // namespace shortpipe::tools
