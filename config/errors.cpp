#include "config/errors.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/limits.hpp"

namespace shortpipe::config {

void Errors::add(Place place, std::string message) {
  found_.emplace(place, std::move(message));
  if (found_.size() >= kMaxErrors) {
    const Place last = found_.rbegin()->first;
    stop({last.line + 1, 1}, fmt::format("stopped after {} errors", kMaxErrors));
  }
}

void Errors::stop(Place place, std::string message) {
  found_.emplace(place, std::move(message));
  throw InputError(report());
}

void Errors::throw_if_any() const {
  if (!found_.empty()) throw InputError(report());
}

std::string Errors::report() const {
  std::string lines;
  for (const auto& [place, message] : found_) {
    if (!lines.empty()) lines += '\n';
    lines += fmt::format("{}:{}:{}: {}", printable(file_name_), place.line, place.column, printable(message));
  }
  return lines;
}

}  // namespace shortpipe::config
