#include "tunnel/tuning/buffer_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "tunnel/limits.hpp"

namespace shortpipe::tunnel {

BufferChoice choose_buffer(const Measurements& measured, Bytes current, const Pinned& pinned,
                           const Abilities& abilities) {
  // An unforced size is capped by the host, and would also switch off the kernel's own, better, sizing.
  const bool cannot_set =
      !abilities.can_force_buffers && (!pinned.buffer || *pinned.buffer > abilities.unforced_buffer_limit);
  BufferChoice choice;
  if (pinned.buffer) {
    choice = {.size = *pinned.buffer, .reason = "buffer set in the file"};
  } else if (measured.idle_for > 5s || measured.capacity == Rate()) {
    choice = {.size = kIdleBuffer, .reason = "small buffer while idle"};
  } else {
    // The kernel doubles what it is given, which leaves the rate room to rise before the next tick.
    const Duration held_for = transit_time(measured);
    const Bytes needed =
        std::clamp(Bytes{std::bit_ceil((measured.capacity * held_for).count)}, kIdleBuffer, kMostBuffer);
    choice.size = needed > current || needed * 2 < current ? needed : current;
    choice.reason = fmt::format("buffer for {} over {}", to_string(measured.capacity), to_string(held_for));
  }
  choice.left_to_kernel = cannot_set;
  if (cannot_set) choice.reason = "buffer left to the kernel: no CAP_NET_ADMIN to force it";
  return choice;
}

BufferChoice choose_quic_buffer(const Pinned& pinned) {
  constexpr Bytes kMost = kMostQuicInFlight * 0.5;
  if (pinned.buffer) return {.size = std::min(*pinned.buffer, kMost), .reason = "buffer set in the file"};
  return {.size = kMost, .reason = "QUIC holds only what is in flight"};
}

Bytes choose_unsent_limit(const Measurements& measured, unsigned lanes) {
  // Fewer, larger writes save CPU. But what the socket holds cannot be overtaken or cancelled, so it stays
  // small beside what is in flight. Powers of two keep it from changing at every tick.
  const Rate rate = measured.capacity * (1.0 / lanes);
  const Bytes enough = std::min(rate * 6ms, std::max(rate * (measured.min_rtt / 8), 64_KiB));
  return std::clamp(Bytes{std::bit_ceil(enough.count)}, 16_KiB, 2_MiB);
}

}  // namespace shortpipe::tunnel
