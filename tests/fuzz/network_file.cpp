#include "base/error.hpp"
#include "config/load.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace shortpipe {

void fuzz(ByteView input) {
  config::Network network;
  try {
    network =
        config::parse_network(std::string(input.begin(), input.end()), "in.yaml", config::Purpose::kLab);
  } catch (const InputError& error) {
    return require(std::string_view(error.what()).starts_with("in.yaml:"), "an error names its file");
  }
  require(config::parse_network(to_yaml(network), "out.yaml", config::Purpose::kLab) == network,
          "a network is the same after it is written and read");
}

}  // namespace shortpipe
