#pragma once

#include "config/network.hpp"

namespace shortpipe::config {

struct Warning {
  WrittenAt place;
  std::string text;
};

// What is valid, and probably not what was meant: nodes with no segment, and rules that can never fire.
std::vector<Warning> warnings_about(const Network& network);

}  // namespace shortpipe::config
