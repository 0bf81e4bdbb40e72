#pragma once

#include <string>

#include "lab/experiment.hpp"

namespace shortpipe::lab {

// Runs a shell command with the network described in its environment, and returns its exit code.
int execute(const Rig& rig, const Settings& settings, const std::string& command);

}  // namespace shortpipe::lab
