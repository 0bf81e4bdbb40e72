#pragma once

#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace shortpipe::sim {

// SHORTPIPE_SIM_SEEDS sets how many, and SHORTPIPE_SIM_FIRST_SEED which. A costly test takes one in
// `thinning`.
inline std::vector<uint64_t> seeds(uint64_t thinning = 1) {
  const auto number_from = [](const char* variable, uint64_t otherwise) {
    const char* text = std::getenv(variable);
    return text != nullptr ? std::stoull(text) : otherwise;
  };
  std::vector<uint64_t> all((number_from("SHORTPIPE_SIM_SEEDS", 300) + thinning - 1) / thinning);
  std::iota(all.begin(), all.end(), number_from("SHORTPIPE_SIM_FIRST_SEED", 1));
  return all;
}

}  // namespace shortpipe::sim
