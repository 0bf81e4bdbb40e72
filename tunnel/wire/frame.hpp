#pragma once

#include <optional>
#include <vector>

#include "base/slice.hpp"
#include "tunnel/wire/ids.hpp"

// Every frame has one shape, so a transit node forwards even the types that it does not know:
//
//   u32 length of the rest   u8 type   u8 flags   u8 hop   u8 hops
//   u32 origin   u64 incarnation   u64 flow number   u64 position
//   u32 class   u32 host   u32 segment × hops   body
namespace shortpipe::tunnel {

enum class FrameType : uint8_t {
  // Between neighbours. They have no route.
  kHello = 1,
  kPing = 2,   // position: the sender's clock
  kPong = 3,   // position: that of the ping
  kNeeds = 4,  // position: the sender's clock, since one may overtake another
  kState = 5,
  kPadding = 6,
  kFlood = 7,      // position: the number of the batch that this is a piece of
  kProtected = 8,  // in a datagram. position: its number; body: a whole frame of a flow
  kReceipt =
      9,  // in a datagram. position: the highest PROTECTED that has arrived; body: a bit for each before
  kNamesake = 10,  // an older process has dialled under the receiver's name
  // From edge to edge.
  kOpen = 16,  // position: as in MOVE
  kOpened = 17,
  kData = 18,       // position: the offset of the body in its stream
  kAck = 19,        // position: bytes written to the socket
  kFin = 20,        // position: the size of the stream
  kReset = 21,      // position: the size of the stream that is still to be delivered
  kLost = 22,       // position: the first offset that a node short of memory dropped
  kPacket = 23,     // position: a sequence number, set anew on each segment
  kMove = 24,       // position: how often the flow has changed its route; this frame comes by the new one
  kMeasure = 25,    // asks each node that it passes to find its segments' rates
  kArrived = 26,    // position: as in ACK. It lists the DATA that came by its route
  kKeying = 27,     // a step of two edges' handshake. position: the generation of their session
  kComplaint = 28,  // its sender has had to drop frames that came by the route in its body
};

enum FrameFlag : uint8_t {
  kNoFlags = 0,
  kOptional = 1,  // a node that does not know the type skips the frame
  kSealed = 1,    // the same bit, on a type that can be sealed
  kLight = 2,     // DATA, PACKET: its flow sends little. OPEN, RESET: it uses its host's share
  kFinished = 4,  // ACK: the FIN was delivered too. RESET: the stream had ended cleanly
  kProbe = 8,     // ACK: answer with RESET if the flow is unknown
  kFromHost =
      8,  // PACKET: a host of the site sent it to this other edge of it. incarnation: how many have had it
  kShort = 16,        // DATA: the start of a burst, whose reader would notice the wait for a repair
  kBonded = 32,       // DATA: answer with ARRIVED. PACKET: its conversation is one of a bond
  kDuplicated = 64,   // PACKET: its last 8 bytes are a number, which its copy has too
  kInDatagram = 128,  // never on the wire: its segment has chosen to protect it
};

struct Frame {
  FrameType type{};
  uint8_t flags = 0;
  uint8_t hop = 0;  // the place in `route` of the segment that it is crossing
  Route route;
  FlowId flow;
  uint64_t position = 0;
  Slice body;
  Account account;

  // Not on the wire.
  std::optional<NodeId> edge;  // whom it is for. Once it has arrived: whom it is from, if that is proven
  bool awaits_seal = false;    // it is sealed as it leaves its first queue

  static constexpr size_t kFixedHeaderSize = 44;
  static constexpr size_t kSealOverhead = 27;

  bool has(FrameFlag flag) const { return (flags & flag) != 0; }
  bool carries_payload() const { return type == FrameType::kData || type == FrameType::kPacket; }
  bool has_several_paths() const { return carries_payload() && (has(kBonded) || has(kDuplicated)); }
  bool goes_in_datagram() const { return type == FrameType::kPacket || has(kInDatagram); }
  // Somebody is waiting for it, so it is worth error correction.
  bool may_be_protected() const {
    using enum FrameType;
    return type == kOpen || type == kOpened || type == kFin ||
           (type == kData && (has(kShort) || has(kLight)));
  }
  bool is_for_an_edge() const { return type >= FrameType::kOpen && type <= FrameType::kComplaint; }
  bool is_sealed() const { return has(kSealed) && is_for_an_edge() && type != FrameType::kMeasure; }
  size_t wire_size() const {
    return kFixedHeaderSize + sizeof(SegmentId) * route.size() + body.size() +
           (awaits_seal ? kSealOverhead : 0);
  }
};

// Appends all but the body.
void encode_header(const Frame& frame, std::vector<uint8_t>& out);

// Cuts a lane's byte stream into frames, copying each body once.
class FrameDecoder {
 public:
  explicit FrameDecoder(MemoryBudget& memory) : memory_(memory) {}

  // Consumes `input` up to the end of the next frame, if it holds one.
  std::optional<Frame> next(ByteView& input);
  // How much of a body is still to come.
  size_t awaited() const { return unfilled_.size(); }
  // Once this is set, the stream has lost its framing and yields nothing more.
  const char* error() const { return error_; }

 private:
  bool fill_header(ByteView& input, size_t size);
  bool read_header(ByteView& input);

  MemoryBudget& memory_;
  std::vector<uint8_t> header_;
  std::optional<Frame> frame_;
  std::span<uint8_t> unfilled_;
  const char* error_ = nullptr;
};

}  // namespace shortpipe::tunnel
