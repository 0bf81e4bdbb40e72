#pragma once

#include "base/error.hpp"

namespace shortpipe::config {

// What is wrong with a test's file, or nothing.
std::string errors_of(const auto& file) {
  try {
    file.parse();
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace shortpipe::config
