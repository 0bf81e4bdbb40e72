#pragma once

#include <string>

#include "base/error.hpp"

namespace shortpipe::cli {

// Runs the parser, and puts the option's name before its complaint.
template <class Parser>
auto parse_option(const std::string& name, const std::string& text, const Parser& parser) {
  try {
    return parser(text);
  } catch (const InputError& error) {
    throw InputError(name + ": " + error.what());
  }
}

}  // namespace shortpipe::cli
