#include "relay/log.hpp"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace shortpipe::relay::log {

std::vector<std::string> level_names() { return {"debug", "info", "warn", "warning", "error", "off"}; }

void start(const std::string& level_name) {
  spdlog::set_default_logger(spdlog::stderr_color_st("shortpipe"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$: %v");
  spdlog::set_level(spdlog::level::from_str(level_name));
}

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
  const spdlog::level::level_enum severity = kLevels.at(static_cast<size_t>(level));
  if (spdlog::should_log(severity)) spdlog::log(severity, "{}", fmt::vformat(format, arguments));
}

}  // namespace shortpipe::relay::log
