#pragma once

#include "tunnel/wire/codec.hpp"

// How PACKET frames travel in datagrams. An *original* holds pieces of frames, and a *repair* holds a
// Reed-Solomon symbol over the rest of each original of a block, padded with zeros to the longest.
namespace shortpipe::tunnel {

struct DatagramHeader {
  static constexpr size_t kSize = 6;

  uint32_t number = 0;    // of the original, or of the first in the repair's block
  uint8_t originals = 0;  // in the block; zero in an original
  uint8_t index = 0;      // of the repair

  void fields(auto& io) { io(number, originals, index); }
};

// A frame that is cut up ends one original, fills any that are between, and begins the last.
struct PieceHeader {
  static constexpr size_t kSize = 4;

  uint8_t before = 0;  // how many of the frame's pieces are in earlier originals
  uint8_t after = 0;
  uint16_t size = 0;  // zero is a repair's padding

  void fields(auto& io) { io(before, after, size); }
};

template <class Header>
void append_header(std::vector<uint8_t>& out, Header header) {
  Writer writer(out);
  header.fields(writer);
}

// Takes it off the front of `bytes`.
template <class Header>
std::optional<Header> take_header(ByteView& bytes) {
  if (bytes.size() < Header::kSize) return std::nullopt;
  Header header;
  Reader reader(bytes);
  header.fields(reader);
  bytes = bytes.subspan(Header::kSize);
  return header;
}

}  // namespace shortpipe::tunnel
