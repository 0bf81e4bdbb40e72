#include "tests/fuzz/fuzz.hpp"
#include "tunnel/wire/frame.hpp"

namespace shortpipe {

// Encodes again the frames that the input holds, when it arrives in pieces of this size.
static std::vector<uint8_t> recode(ByteView input, size_t piece_size) {
  MemoryBudget memory(1_MiB);
  tunnel::FrameDecoder decoder(memory);
  std::vector<uint8_t> output;
  while (!input.empty()) {
    ByteView piece = input.first(std::min(input.size(), piece_size));
    input = input.subspan(piece.size());
    while (const std::optional<tunnel::Frame> frame = decoder.next(piece)) {
      encode_header(*frame, output);
      output.insert(output.end(), frame->body.view().begin(), frame->body.view().end());
    }
  }
  return output;
}

void fuzz(ByteView input) {
  const std::vector<uint8_t> whole = recode(input, SIZE_MAX);
  require(std::ranges::equal(whole, input.first(whole.size())), "frames encode to the bytes they came from");
  require(whole == recode(input, 1 + input.size() % 7), "the frames do not depend on how the stream is cut");
}

}  // namespace shortpipe
