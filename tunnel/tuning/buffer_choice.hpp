#pragma once

#include "tunnel/settings.hpp"
#include "tunnel/tuning/meter.hpp"

namespace shortpipe::tunnel {

// A buffer is a ceiling, and costs memory only for the bytes in flight. So it starts large enough for a
// burst of several megabytes to leave in one round trip.
inline constexpr Bytes kIdleBuffer = 4_MiB;
inline constexpr Bytes kLeastBuffer = 64_KiB;
inline constexpr Bytes kMostBuffer = 512_MiB;

// For each lane. The peer is asked for a receive buffer of the same size.
struct BufferChoice {
  Bytes size = kIdleBuffer;
  bool left_to_kernel = false;  // the send buffer is beyond what this node may set
  std::string reason;
};

BufferChoice choose_buffer(const Measurements& measured, Bytes current, const Pinned& pinned,
                           const Abilities& abilities);
BufferChoice choose_quic_buffer(const Pinned& pinned);

// How much may wait in one lane's socket, and how much is written at a time.
Bytes choose_unsent_limit(const Measurements& measured, unsigned lanes);

}  // namespace shortpipe::tunnel
