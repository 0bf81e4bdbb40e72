#include "tunnel/wire/frame.hpp"

#include <tuple>

#include "tunnel/limits.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

constexpr size_t kLengthSize = sizeof(uint32_t);
constexpr size_t kLongestRest =
    Frame::kFixedHeaderSize - kLengthSize + sizeof(SegmentId) * Route::kMaxSize + kMaxFrameBody;

void encode_header(const Frame& frame, std::vector<uint8_t>& out) {
  Writer write(out);
  write(static_cast<uint32_t>(frame.wire_size() - kLengthSize), frame.type, frame.flags, frame.hop,
        static_cast<uint8_t>(frame.route.size()), frame.flow.origin, frame.flow.incarnation,
        frame.flow.number, frame.position, frame.account.traffic_class, frame.account.host);
  for (const SegmentId segment : frame.route) write(segment);
}

std::optional<Frame> FrameDecoder::next(ByteView& input) {
  if (error_ != nullptr || (!frame_ && !read_header(input))) return std::nullopt;
  const size_t count = std::min(input.size(), unfilled_.size());
  std::copy_n(input.data(), count, unfilled_.data());
  input = input.subspan(count);
  unfilled_ = unfilled_.subspan(count);
  return unfilled_.empty() ? std::exchange(frame_, std::nullopt) : std::nullopt;
}

bool FrameDecoder::fill_header(ByteView& input, size_t size) {
  const ByteView more = input.first(std::min(input.size(), size - std::min(size, header_.size())));
  header_.insert(header_.end(), more.begin(), more.end());
  input = input.subspan(more.size());
  return header_.size() >= size;
}

bool FrameDecoder::read_header(ByteView& input) {
  const auto fail = [this](const char* why) {
    error_ = why;
    return false;
  };
  if (!fill_header(input, kLengthSize)) return false;
  uint32_t rest = 0;
  Reader{header_}(rest);
  if (rest > kLongestRest) return fail("an oversized frame");
  if (rest + kLengthSize < Frame::kFixedHeaderSize) return fail("a frame shorter than its header");

  if (!fill_header(input, Frame::kFixedHeaderSize)) return false;
  Frame frame;
  uint8_t hops = 0;
  Reader{header_}(rest, frame.type, frame.flags, frame.hop, hops, frame.flow.origin, frame.flow.incarnation,
                  frame.flow.number, frame.position, frame.account.traffic_class, frame.account.host);
  const size_t header_size = Frame::kFixedHeaderSize + sizeof(SegmentId) * hops;
  if (hops > Route::kMaxSize || header_size > rest + kLengthSize || (hops > 0 && frame.hop >= hops)) {
    return fail("a frame with an impossible route");
  }

  if (!fill_header(input, header_size)) return false;
  Reader route(ByteView(header_).subspan(Frame::kFixedHeaderSize));
  for (SegmentId segment{}; frame.route.size() < hops; frame.route.push_back(segment)) route(segment);
  std::tie(frame.body, unfilled_) = Slice::allocate(rest + kLengthSize - header_size, memory_);
  frame_ = std::move(frame);
  header_.clear();
  return true;
}

}  // namespace shortpipe::tunnel
