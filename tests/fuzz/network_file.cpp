#include "base/error.hpp"
#include "config/edit.hpp"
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
  // Each checks its own result, or refuses.
  for (const bool adds : {true, false}) {
    try {
      const std::string text(input.begin(), input.end());
      const std::string& name = network.nodes.at(0).name;
      const size_t nodes = (adds ? config::add_node(text, "in.yaml", {"new=new.example", {name}})
                                 : config::remove_node(text, "in.yaml", name))
                               .network.nodes.size();
      require(nodes == network.nodes.size() + (adds ? 1 : -1), "an edit adds or removes one node");
    } catch (const InputError& error) {
      require(*error.what() != 0, "a refusal has a cause");
    }
  }
}

}  // namespace shortpipe
