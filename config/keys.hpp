#pragma once

#include <string>
#include <string_view>

#include "crypto/signature.hpp"

// Keys as text and as files.
namespace shortpipe::config {

std::string to_string(const PublicKey& key);
// Throws an InputError that never repeats the text, which may be a secret.
PublicKey parse_public_key(std::string_view text);

// Both throw InputError. Writing uses mode 0600 and never overwrites.
PrivateKey read_key_file(const std::string& path);
void write_key_file(const std::string& path, const PrivateKey& key);

}  // namespace shortpipe::config
