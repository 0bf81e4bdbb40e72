#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace shortpipe::config {

// Ed25519, as raw bytes.
struct PublicKey {
  std::array<uint8_t, 32> bytes{};
  auto operator<=>(const PublicKey&) const = default;
};

struct PrivateKey {
  std::array<uint8_t, 32> seed{};
};

PrivateKey generate_key();
PublicKey public_key_of(const PrivateKey& key);
std::string to_string(const PublicKey& key);
// Throws an InputError that never repeats the text, which may be a secret.
PublicKey parse_public_key(std::string_view text);

// Both throw InputError. Writing uses mode 0600 and never overwrites.
PrivateKey read_key_file(const std::string& path);
void write_key_file(const std::string& path, const PrivateKey& key);

}  // namespace shortpipe::config
