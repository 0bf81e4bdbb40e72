#include "lab/scenarios.hpp"

#include "config/load.hpp"

namespace shortpipe::lab {

config::Network noisy_scenario() {
  constexpr std::string_view kText =
#include "embedded/noisy.yaml.inc"
      ;
  return config::parse_network(kText, "noisy", config::Purpose::kLab);
}

config::Network sweep_scenario() {
  constexpr std::string_view kText =
#include "embedded/sweep.yaml.inc"
      ;
  return config::parse_network(kText, "sweep", config::Purpose::kLab);
}

}  // namespace shortpipe::lab
