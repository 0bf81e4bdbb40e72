#pragma once

#include <array>
#include <compare>
#include <cstdint>

// Ed25519, as raw bytes.
namespace shortpipe {

struct PublicKey {
  std::array<uint8_t, 32> bytes{};
  auto operator<=>(const PublicKey&) const = default;
};

struct PrivateKey {
  std::array<uint8_t, 32> seed{};
};

}  // namespace shortpipe
