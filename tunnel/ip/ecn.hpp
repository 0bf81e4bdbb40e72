#pragma once

#include <optional>

#include "base/slice.hpp"

namespace shortpipe::tunnel {

// A copy of the packet that says "congestion experienced" (RFC 3168), unless its sender would not understand.
std::optional<Slice> mark_congestion(const Slice& packet, MemoryBudget& memory);
// Whether its sender heeds such marks.
bool is_ecn_capable(ByteView packet);

}  // namespace shortpipe::tunnel
