#pragma once

#include "config/network.hpp"

namespace shortpipe::lab {

// examples/noisy.yaml, as it was when the program was built.
config::Network default_scenario();

}  // namespace shortpipe::lab
