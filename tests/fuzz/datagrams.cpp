#include <fuzzer/FuzzedDataProvider.h>

#include <set>

#include "tests/fuzz/fuzz.hpp"
#include "tunnel/datagram/packer.hpp"
#include "tunnel/datagram/unpacker.hpp"

namespace shortpipe {

using namespace tunnel;

// The input chooses the packets, and what befalls each datagram: it is lost, late, repeated or altered.
void fuzz(ByteView input) {
  FuzzedDataProvider choices(input.data(), input.size());
  Context context{.now = Time(1h)};
  Protection protection;
  protection.set({choices.ConsumeIntegralInRange(1U, 6U), choices.ConsumeIntegralInRange(0U, 4U)});
  std::vector<std::vector<uint8_t>> sent;
  Packer packer(context, protection,
                [&](ByteView datagram) { sent.emplace_back(datagram.begin(), datagram.end()); });
  for (uint64_t count = choices.ConsumeIntegralInRange(1, 12); count > 0; --count) {
    const std::vector<uint8_t> body(choices.ConsumeIntegral<uint8_t>(), static_cast<uint8_t>(count));
    packer.add({.type = FrameType::kPacket, .position = count, .body = Slice(body, context.memory)}, 128);
    if (choices.ConsumeBool()) packer.flush();
  }
  packer.flush();

  Unpacker unpacker(context);
  std::set<uint64_t> seen;
  for (bool altered = false; choices.remaining_bytes() > 0;) {
    std::vector<uint8_t> datagram = sent[choices.ConsumeIntegral<uint8_t>() % sent.size()];
    if (choices.ConsumeIntegral<uint8_t>() > 200) {
      datagram[choices.ConsumeIntegral<uint8_t>() % datagram.size()] = choices.ConsumeIntegral<uint8_t>();
      altered = true;
    }
    std::vector<Frame> frames;
    if (!unpacker.receive(datagram, frames)) return require(altered, "what a packer makes is accepted");
    for (const Frame& frame : frames) {
      const auto is_own = [&](uint8_t byte) { return byte == frame.position; };
      require(
          altered || (seen.insert(frame.position).second && std::ranges::all_of(frame.body.view(), is_own)),
          "a packet arrives once, with its own bytes");
    }
  }
}

}  // namespace shortpipe
