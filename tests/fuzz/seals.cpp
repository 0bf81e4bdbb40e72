#include <fuzzer/FuzzedDataProvider.h>

#include "tests/fuzz/fuzz.hpp"
#include "tunnel/seal/session.hpp"
#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/state_signature.hpp"

// A sealed frame or a signed state, with whatever changes the input makes to its bytes on the way.
namespace shortpipe {
namespace {

using namespace tunnel;
using Buffer = std::vector<uint8_t>;

Buffer changed(Buffer bytes, FuzzedDataProvider& input) {
  while (!bytes.empty() && input.ConsumeBool())
    bytes[input.ConsumeIntegral<uint16_t>() % bytes.size()] = input.ConsumeIntegral<uint8_t>();
  if (input.ConsumeBool()) bytes.resize(input.ConsumeIntegralInRange<size_t>(0, bytes.size() + 20));
  return bytes;
}

Buffer fixed_fields_of(const Frame& frame) {
  Buffer bytes;
  encode_fixed_fields(frame, bytes);
  return bytes;
}

void cross_a_transit_node(FuzzedDataProvider& input, MemoryBudget& memory) {
  const Time now(1h);
  Session near({.edge = NodeId{2}, .handshake = {NodeId{1}}}, {1, 2, 3}, now);
  Session far({.edge = NodeId{1}, .handshake = {NodeId{1}}}, {1, 2, 3}, now);
  Frame sent{.type = input.ConsumeBool() ? FrameType::kPacket : FrameType::kData,
             .position = input.ConsumeIntegral<uint64_t>(),
             .body = Slice(input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>()), memory)};
  for (const uint32_t segment : {1, 2}) sent.route.push_back(SegmentId{segment});
  Frame sealed = sent;
  near.seal(sealed, now, memory);
  Buffer wire;
  encode_header(sealed, wire);
  wire.insert(wire.end(), sealed.body.view().begin(), sealed.body.view().end());

  wire = changed(wire, input);
  ByteView rest = wire;
  std::optional<Frame> came = FrameDecoder(memory).next(rest);
  if (!came) return;
  mark_sealed(came->body, memory);
  const std::optional<SealHeader> header = SealHeader::read(came->body.view());
  Frame again = *came;
  if (!header || far.open(*came, *header, now, memory) != Session::Verdict::kOpened) return;
  require(fixed_fields_of(*came) == fixed_fields_of(sent),
          "a frame that opens has the header that was sealed");
  require((header->marks & SealHeader::kCongested) != 0 ||
              std::ranges::equal(came->body.view(), sent.body.view()),
          "and its body, but for a mark of congestion");
  require(far.open(again, *header, now, memory) == Session::Verdict::kReplayed, "and it opens only once");
}

void flood_a_state(FuzzedDataProvider& input, MemoryBudget& memory) {
  static const crypto::Signer signer(PrivateKey{{1}});
  NodeState state{NodeId{1},
                  2,
                  3,
                  4,
                  {capability_record(NodeId{1}, kSigns), {.id = SegmentId{5}, .up = true, .metered = true}}};
  static const std::string signature =
      sign_state(StateUpdate::from_state_body(encode(state, memory).view()).value(), signer);
  const auto as_signed = [&](NodeState each, bool with_later_fields) {
    each.segments.at(0).congestion.clear();
    const Slice body = encode(each, memory);
    const StateUpdate update = StateUpdate::from_state_body(body.view()).value();
    return (with_later_fields ? update : without_later_fields(update)).to_state_body();
  };
  state.segments[0].congestion = signature;
  const Slice sent = encode(state, memory);

  const Buffer wire = changed({sent.view().begin(), sent.view().end()}, input);
  const std::optional<StateUpdate> update = StateUpdate::from_state_body(wire);
  const std::optional<NodeState> came = update ? update->parse() : std::nullopt;
  if (!came) return;
  const StateProof proof = check_state(*update, std::array{signer.public_key()});
  require(!proof.signer ||
              as_signed(*came, proof.covers_later_fields) == as_signed(state, proof.covers_later_fields),
          "a state that is proven says what was signed");
}

}  // namespace

void fuzz(ByteView input) {
  FuzzedDataProvider choices(input.data(), input.size());
  MemoryBudget memory(1_MiB);
  choices.ConsumeBool() ? cross_a_transit_node(choices, memory) : flood_a_state(choices, memory);
}

}  // namespace shortpipe
