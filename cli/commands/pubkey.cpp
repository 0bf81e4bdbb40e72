#include <fmt/core.h>

#include <memory>

#include "cli/command.hpp"
#include "config/keys.hpp"

namespace shortpipe::cli {

void define_pubkey(Command& command) {
  const auto path = std::make_shared<std::string>();
  command.describe("Print the public key of a key file", "shortpipe pubkey tokyo.key");
  command.option("FILE", *path, "A private key, as keygen or init wrote it", {.required = true});
  command.action([path] {
    fmt::print("{}\n", config::to_string(crypto::public_key_of(config::read_key_file(*path))));
    return 0;
  });
}

}  // namespace shortpipe::cli
