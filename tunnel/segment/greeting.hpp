#pragma once

#include <optional>
#include <string>

#include "tunnel/context.hpp"
#include "tunnel/wire/frame.hpp"

// The exchange of HELLOs that makes a connection a lane.
namespace shortpipe::tunnel {

Frame make_hello(Context& context, SegmentId segment, uint8_t lane, bool has_namesake);

inline bool is_superseded(const Hello& hello, const Hello& connected) {
  return hello.incarnation != connected.incarnation && hello.started < connected.started;
}

// Why the sender may not have a lane of the segment. `connected` is the HELLO of the process that has lanes
// now.
std::optional<std::string> objection_to(const Hello& hello, SegmentId segment, const Hello* connected);

}  // namespace shortpipe::tunnel
