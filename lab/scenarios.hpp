#pragma once

#include "config/network.hpp"

namespace shortpipe::lab {

// Files of examples/, as they were when the program was built.
config::Network noisy_scenario();
config::Network sweep_scenario();

}  // namespace shortpipe::lab
