#include "lab/scenarios.hpp"

#include "config/load.hpp"

namespace shortpipe::lab {

config::Network default_scenario() {
  constexpr std::string_view kText =
#include "embedded/noisy.yaml.inc"
      ;
  return config::parse_network(kText, "noisy", config::Purpose::kLab);
}

}  // namespace shortpipe::lab
