#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

// spdlog, behind a header that is quick to compile.
namespace shortpipe::relay::log {

enum class Level { kDebug, kInfo, kWarn };

std::vector<std::string> level_names();
void start(const std::string& level_name);
void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::kDebug, format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::kInfo, format, fmt::make_format_args(arguments...));
}

template <class... Arguments>
void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::kWarn, format, fmt::make_format_args(arguments...));
}

}  // namespace shortpipe::relay::log
