#include "tunnel/mesh/namesakes.hpp"

namespace shortpipe::tunnel {

// The older process tries again this often while the newer seems to be there, and no sooner than this.
constexpr Duration kLongestPause = 1min;
constexpr Duration kShortestPause = 500ms;

std::optional<uint64_t> Namesakes::on_state(const StateUpdate& rival, uint64_t sequence) {
  const Settings& settings = context_.settings;
  // The limit rises with each start, so that no forger can push this node's count past the next one's.
  if (rival.incarnation == settings.incarnation || rival.sequence > UINT64_MAX / 2 + settings.started)
    return std::nullopt;
  if (std::exchange(rival_, rival.incarnation) != rival.incarnation) has_outbid_ = is_proven_alive_ = false;
  rival_sequence_ = std::max(rival_sequence_, rival.sequence);
  if (rival.sequence < sequence) return std::nullopt;
  // A process that is gone does not answer, nor does one that started earlier pass this one's count unasked.
  const bool is_older = rival.started <= settings.started;
  is_proven_alive_ = is_proven_alive_ || has_outbid_ || is_older;
  return is_older || !has_outbid_ ? outbid() : std::nullopt;
}

std::optional<uint64_t> Namesakes::tick(uint64_t sequence) {
  const bool is_behind = rival_sequence_ >= sequence;
  if (!is_behind && !is_proven_alive_) return std::nullopt;
  if (std::exchange(looked_at_, topology_.version()) != topology_.version())
    is_present_ = has_segments_elsewhere();
  if (is_proven_alive_ && is_present_) context_.note_namesake();
  const Duration since = context_.now - outbid_at_;
  if (is_behind && since >= (is_present_ ? kLongestPause : kShortestPause)) return outbid();
  if (!is_present_ && since > kLongestPause) is_proven_alive_ = false;
  return std::nullopt;
}

std::optional<uint64_t> Namesakes::outbid() {
  has_outbid_ = true;
  outbid_at_ = context_.now;
  return rival_sequence_;
}

// Whether some node has a working segment to this name that this process does not have.
bool Namesakes::has_segments_elsewhere() const {
  return std::ranges::any_of(topology_.connected_to(self_), [this](NodeId node) {
    return std::ranges::any_of(topology_.find(node)->segments, [&](const SegmentState& out) {
      return out.peer == self_ && out.up && !out.silent && !topology_.is_up(self_, out.id);
    });
  });
}

}  // namespace shortpipe::tunnel
