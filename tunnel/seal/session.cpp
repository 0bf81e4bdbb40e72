#include "tunnel/seal/session.hpp"

#include <bit>

#include "tunnel/ip/ecn.hpp"

namespace shortpipe::tunnel {

using crypto::Cipher;

static_assert(Frame::kSealOverhead == SealHeader::kSize + Cipher::kTagSize);

static Cipher cipher_for(const Session::Secret& secret, bool of_initiator) {
  const std::span whole(secret);
  return Cipher(of_initiator ? whole.first<Cipher::kSecretSize>() : whole.last<Cipher::kSecretSize>());
}

Session::Session(const Terms& terms, const Secret& secret, Time now)
    : chosen_at(now),
      terms_(terms),
      secret_{secret},
      sending_(cipher_for(secret, terms.handshake.origin != terms.edge)),
      receiving_(cipher_for(secret, terms.handshake.origin == terms.edge)),
      is_confirmed_(terms.handshake.origin == terms.edge) {}

void Session::describe(ParcelWriter& parcel) const {
  const Secret& secret = secret_;
  parcel.add_with(
      Record::kSession,
      [&](Writer& out) { out(terms_, secret, is_confirmed_, next_number_, first_used_at_, chosen_at); },
      seen_);
}

Session Session::from(const Record& record, Time now) {
  Terms terms;
  crypto::Erased<Secret> erased{};
  Secret& secret = erased;
  record.read(terms, secret);
  Session session(terms, secret, now);
  record.read(terms, secret, session.is_confirmed_, session.next_number_, session.first_used_at_,
              session.chosen_at);
  session.seen_.assign(record.bulk.begin(), record.bulk.end());
  return session;
}

// One that has carried nothing has nothing to give away, so idle edges make no handshakes.
bool Session::is_worn(Time now) const {
  return next_number_ > kRekeyAfterFrames || (first_used_at_ && now - *first_used_at_ > kRekeyAfter);
}

void Session::note_use(const Frame& frame, Time now) {
  if (!first_used_at_ && frame.type != FrameType::kKeying) first_used_at_ = now;
}

ByteView Session::associated_data(const Frame& frame, uint8_t marks) {
  // Only a packet that says it can take the mark may have gained it.
  scratch_.assign(1, (marks & SealHeader::kEcnCapable) != 0 ? marks & ~SealHeader::kCongested : marks);
  encode_fixed_fields(frame, scratch_);
  return scratch_;
}

void Session::seal(Frame& frame, Time now, MemoryBudget& memory) {
  const bool can_be_marked = frame.type == FrameType::kPacket && is_ecn_capable(frame.body.view());
  const SealHeader header{can_be_marked ? uint8_t{SealHeader::kEcnCapable} : uint8_t{0}, terms_.remote_id,
                          next_number_++};
  frame.flags |= kSealed;
  frame.awaits_seal = false;
  auto [body, space] = Slice::allocate(frame.body.size() + Frame::kSealOverhead, memory);
  header.write(space.data());
  sending_.seal(header.number, associated_data(frame, header.marks), frame.body.view(),
                space.subspan(SealHeader::kSize));
  frame.body = std::move(body);
  note_use(frame, now);
}

Session::Verdict Session::open(Frame& frame, const SealHeader& header, Time now, MemoryBudget& memory) {
  auto [body, space] = Slice::allocate(frame.body.size() - Frame::kSealOverhead, memory);
  if (header.number >= kMaxSessionFrames ||
      !receiving_.open(header.number, associated_data(frame, header.marks),
                       frame.body.view().subspan(SealHeader::kSize), space))
    return Verdict::kForged;
  const size_t place = header.number / 8;
  const auto bit = static_cast<uint8_t>(1 << header.number % 8);
  if (place >= seen_.size()) seen_.resize(std::bit_ceil(place + 1));
  if ((seen_[place] & bit) != 0) return Verdict::kReplayed;
  seen_[place] |= bit;

  is_confirmed_ = true;
  note_use(frame, now);
  frame.flags &= ~kSealed;
  frame.edge = terms_.edge;
  frame.body = (header.marks & SealHeader::kCongested) != 0 ? mark_congestion(body, memory).value_or(body)
                                                            : std::move(body);
  return Verdict::kOpened;
}

}  // namespace shortpipe::tunnel
