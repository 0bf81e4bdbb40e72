#include "tunnel/wire/seal.hpp"

#include <boost/endian/conversion.hpp>

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

using namespace boost::endian;

std::optional<SealHeader> SealHeader::read(ByteView body) {
  if (body.size() < Frame::kSealOverhead || body[1] != 0 || body[kSize - 1] != 0) return std::nullopt;
  return SealHeader{body[0], SessionId{load_big_u32(&body[2])}, load_big_u32(&body[6])};
}

void SealHeader::write(uint8_t* body) const {
  body[0] = marks;
  body[1] = body[kSize - 1] = 0;
  store_big_u32(body + 2, static_cast<uint32_t>(session));
  store_big_u32(body + 6, number);
}

std::optional<Slice> mark_sealed(const Slice& body, MemoryBudget& memory) {
  const std::optional<SealHeader> header = SealHeader::read(body.view());
  if (!header || (header->marks & SealHeader::kEcnCapable) == 0) return std::nullopt;
  auto [marked, space] = Slice::allocate(body.size(), memory);
  std::copy_n(body.view().data(), body.size(), space.data());
  space[0] |= SealHeader::kCongested;
  return std::move(marked);
}

void encode_fixed_fields(const Frame& frame, std::vector<uint8_t>& out) {
  Writer write(out);
  // Each segment numbers packets anew.
  write(frame.type, static_cast<uint8_t>(frame.flags & ~kInDatagram), frame.flow.origin,
        frame.flow.incarnation, frame.flow.number, frame.type == FrameType::kPacket ? 0 : frame.position,
        frame.account.traffic_class, frame.account.host, static_cast<uint8_t>(frame.route.size()));
  for (const SegmentId segment : frame.route) write(segment);
}

static crypto::Digest digest_of(const Frame& frame, ByteView step) {
  std::vector<uint8_t> header;
  encode_fixed_fields(frame, header);
  return crypto::Hasher("shortpipe keying").add(header).add(step).finish();
}

static ByteView step_in(const Frame& frame) {
  return frame.body.view().first(frame.body.size() - std::min(frame.body.size(), sizeof(crypto::Signature)));
}

Slice sign_keying(const Frame& frame, Keying step, const crypto::Signer& signer, MemoryBudget& memory) {
  std::vector<uint8_t> body;
  Writer write(body);
  step.fields(write);
  write(signer.sign(digest_of(frame, body)));
  return {body, memory};
}

std::optional<Keying> read_keying(const Frame& frame) { return decode<Keying>(step_in(frame)); }

std::optional<PublicKey> signer_of_keying(const Frame& frame, std::span<const PublicKey> keys) {
  crypto::Signature signature;
  Reader{frame.body.view().last(signature.size())}(signature);
  return crypto::find_signer(keys, digest_of(frame, step_in(frame)), signature);
}

}  // namespace shortpipe::tunnel
