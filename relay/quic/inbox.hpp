#pragma once

#include <unordered_map>

#include "tunnel/wire/frame.hpp"

namespace shortpipe::relay::quic {

// Puts together the frame on each of a connection's streams.
class Inbox {
 public:
  // What a peer may have under way. Its own limit is half of this.
  static constexpr Bytes kMostUnfinished = 256_MiB;

  explicit Inbox(MemoryBudget& memory) : memory_(memory) {}

  void add(int64_t stream, ByteView bytes, bool is_end);
  // Those that are whole, in the order in which they became so, but with the first stream's first: the HELLO.
  std::vector<tunnel::Frame> take_frames();
  // Once this is set, the peer has broken the format.
  const char* error() const { return error_; }

 private:
  MemoryBudget& memory_;
  std::unordered_map<int64_t, tunnel::FrameDecoder> unfinished_;
  uint64_t owed_ = 0;  // bytes that headers have announced, and those of frames that wait for the HELLO
  std::vector<tunnel::Frame> ready_;
  bool greeted_ = false;
  const char* error_ = nullptr;
};

}  // namespace shortpipe::relay::quic
