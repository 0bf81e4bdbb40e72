#include "tunnel/segment/greeting.hpp"

#include <fmt/core.h>

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

Frame make_hello(Context& context, SegmentId segment, uint8_t lane, bool has_namesake) {
  const Hello hello{
      .segment = segment,
      .lane = lane,
      // To its neighbours, a process that takes over is a new one: it has none of the lanes' state.
      .incarnation = context.settings.incarnation + context.settings.handovers,
      .started = context.settings.started,
      .capabilities = context.capabilities() | (has_namesake ? kHasYourNamesake : 0U)};
  return {.type = FrameType::kHello, .body = encode(hello, context.memory)};
}

std::optional<std::string> objection_to(const Hello& hello, SegmentId segment, const Hello* connected) {
  if (hello.oldest_version > kProtocolVersion || hello.newest_version < kProtocolVersion) {
    return fmt::format("it speaks protocol versions {} to {}, and this node {}", hello.oldest_version,
                       hello.newest_version, kProtocolVersion);
  }
  if (hello.segment != segment) return "its network file does not have this segment under the same names";
  if (hello.lane > kMaxBulkLanes) return "it opened too many lanes";
  if (connected != nullptr && is_superseded(hello, *connected)) return "a newer process has the same name";
  return std::nullopt;
}

}  // namespace shortpipe::tunnel
