#pragma once

#include <array>
#include <boost/json/fwd.hpp>

#include "cli/command.hpp"

namespace shortpipe::cli {

// Adds --socket. Its value is for `ask`, `ask_about` or `chosen_socket`.
void define_socket(Command& command, std::string& path);
// The path that the user gave, or else that of the daemon that can be found.
std::string chosen_socket(const std::string& given);

// Makes `command` ask the daemon and print the answer, with --json, --watch and --socket.
void define_query(Command& command, const std::function<std::string()>& request,
                  std::string (*render)(const boost::json::value&));

// Prints an answer, over the last one if that is being watched. Returns whether to ask again.
bool show(const std::string& text, bool watch, bool as_json);

// Makes a request and returns its result. A result with an `error` is thrown instead, as an InputError if the
// user's input was at fault.
boost::json::value ask(const std::string& request, const std::string& socket,
                       const std::function<void(const boost::json::value&)>& on_progress = nullptr);
// The same, for a request that ends in a node's name as the user typed it.
boost::json::value ask_about(const std::string& node, const std::string& request, const std::string& socket,
                             const std::function<void(const boost::json::value&)>& on_progress = nullptr);

// A field of an answer, for a table. Null gives "-".
std::string text_at(const boost::json::value& object, const char* key);
std::string rate_at(const boost::json::value& object, const char* key);
std::string milliseconds_at(const boost::json::value& object, const char* key);
std::string percent_at(const boost::json::value& object, const char* key);
// Null is a buffer that the kernel sizes.
std::string buffer_at(const boost::json::value& object, const char* key);
// The TRANSPORT and FEC cells of a direction.
std::array<std::string, 2> carriage_of(const boost::json::value& direction);

}  // namespace shortpipe::cli
