#include "cli/query.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <boost/json/parse.hpp>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/control/socket.hpp"
#include "tools/control/socket_search.hpp"

namespace shortpipe::cli {
namespace {

namespace json = boost::json;

// Twice the longest name, and well within the daemon's limit on a request.
constexpr size_t kMaxNameSent = 128;

// No argument can hold this.
constexpr std::string_view kNoSocketGiven{"\0", 1};

// The answer may be another user's, so its control characters stay escaped, and cannot drive a terminal.
std::string keep_controls_escaped(std::string_view answer) {
  std::string kept;
  bool in_escape = false;
  for (const char letter : answer) {
    if (in_escape && std::string_view("ubfr").find(letter) != std::string_view::npos) kept += '\\';
    in_escape = !in_escape && letter == '\\';
    kept += letter;
  }
  return kept;
}

json::value parse_answer(std::string_view answer) {
  // An error may quote what the user typed.
  json::parse_options options;
  options.allow_invalid_utf8 = true;
  json::error_code error;
  json::value document = json::parse(keep_controls_escaped(answer), error, {}, options);
  if (error) throw std::runtime_error("the daemon's answer was cut short");
  return document;
}

std::string number_at(const json::value& object, const char* key, std::string (*format)(double)) {
  return object.at(key).is_null() ? "-" : format(object.at(key).to_number<double>());
}

}  // namespace

void define_socket(Command& command, std::string& path) {
  path = kNoSocketGiven;
  command.option("--socket", path,
                 "The daemon's control socket (default: " + tools::default_socket_path() + ")",
                 {false, "SHORTPIPE_SOCKET"});
}

std::string chosen_socket(const std::string& given) {
  return given == kNoSocketGiven ? tools::find_control_socket() : given;
}

void define_query(Command& command, const std::function<std::string()>& request,
                  std::string (*render)(const json::value&)) {
  struct Arguments {
    std::string socket;
    bool json = false;
    bool watch = false;
  };
  const auto given = std::make_shared<Arguments>();
  command.flag("--json", given->json, "Print JSON, one document a line");
  command.flag("--watch", given->watch, "Print again every second, until interrupted");
  define_socket(command, given->socket);
  command.action([given, request, render] {
    const std::string socket = chosen_socket(given->socket);
    for (;; sleep(1)) {
      const std::string answer = tools::ask_daemon(socket, request());
      const json::value document = parse_answer(answer);
      if (document.as_object().contains("error")) throw std::runtime_error(text_at(document, "error"));
      if (!show(given->json ? answer + '\n' : render(document), given->watch, given->json)) return 0;
    }
  });
}

bool show(const std::string& text, bool watch, bool as_json) {
  const bool redraw = watch && !as_json && isatty(STDOUT_FILENO) != 0;
  fmt::print("{}{}", redraw ? "\033[H\033[2J" : "", text);
  return watch && std::fflush(stdout) == 0;
}

json::value ask_about(const std::string& node, const std::string& request, const std::string& socket,
                      const std::function<void(const json::value&)>& on_progress) {
  return ask(request + ' ' + printable(node).substr(0, kMaxNameSent), socket, on_progress);
}

json::value ask(const std::string& request, const std::string& socket,
                const std::function<void(const json::value&)>& on_progress) {
  json::value result;
  tools::follow_daemon(chosen_socket(socket), request, [&](auto line) {
    json::value document = parse_answer(line);
    const json::value* progress = document.as_object().if_contains("progress");
    if (progress == nullptr) result = std::move(document);
    if (progress != nullptr && on_progress) on_progress(*progress);
  });
  if (result.is_null()) throw std::runtime_error("the daemon stopped before it had an answer");
  if (result.as_object().contains("bad_input")) throw InputError(text_at(result, "error"));
  if (result.as_object().contains("error")) throw std::runtime_error(text_at(result, "error"));
  return result;
}

std::string text_at(const json::value& object, const char* key) {
  return object.at(key).is_null() ? "-" : std::string(object.at(key).as_string());
}

std::string rate_at(const json::value& object, const char* key) {
  return number_at(object, key, [](double bps) { return to_string(Rate{bps}); });
}

std::string milliseconds_at(const json::value& object, const char* key) {
  return number_at(object, key, [](double count) { return to_string(scaled(1ms, count)); });
}

std::string percent_at(const json::value& object, const char* key) {
  return number_at(object, key, to_percent);
}

std::string buffer_at(const json::value& object, const char* key) {
  return object.at(key).is_null() ? "kernel's" : to_string(Bytes{object.at(key).to_number<uint64_t>()});
}

std::array<std::string, 2> carriage_of(const json::value& direction) {
  // The daemon may be of the release before, which had only TCP.
  if (!direction.as_object().contains("transport")) return {"tcp", "-"};
  return {text_at(direction, "transport") + (direction.at("fallback").as_bool() ? " (fallback)" : ""),
          text_at(direction, "fec")};
}

}  // namespace shortpipe::cli
