#include <fmt/core.h>

#include <memory>

#include "cli/command.hpp"
#include "config/keys.hpp"

namespace shortpipe::cli {

void define_keygen(Command& command) {
  const auto path = std::make_shared<std::string>();
  command.describe("Write a new private key, and print its public key", "shortpipe keygen tokyo.key");
  command.option("FILE", *path, "The key file to create, with mode 0600", {.required = true});
  command.action([path] {
    const PrivateKey key = crypto::generate_key();
    config::write_key_file(*path, key);
    fmt::print("{}\n", config::to_string(crypto::public_key_of(key)));
    return 0;
  });
}

}  // namespace shortpipe::cli
