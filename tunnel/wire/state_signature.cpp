#include "tunnel/wire/state_signature.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

constexpr size_t kFirstTailSize = sizeof NodeState::leaving + sizeof NodeState::file_digest;

struct Signed {
  std::array<uint8_t, 16> later_fields{};  // the start of their digest
  crypto::Signature signature{};

  void fields(auto& io) { io(later_fields, signature); }
};

ByteView first_fields_of(ByteView record) {
  Reader read(record);
  SegmentState().first_fields(read);
  return record.first(record.size() - read.rest().size());
}

std::optional<SegmentState> capabilities_in(const StateUpdate& update) {
  std::optional<SegmentState> first =
      update.segments.empty() ? std::nullopt : decode<SegmentState>(update.segments[0]);
  return first && first->id == kCapabilityRecord ? first : std::nullopt;
}

std::optional<Signed> signature_in(const StateUpdate& update) {
  const std::optional<SegmentState> record = capabilities_in(update);
  if (!record) return std::nullopt;
  return decode<Signed>(
      ByteView(reinterpret_cast<const uint8_t*>(record->congestion.data()), record->congestion.size()));
}

struct Digests {
  explicit Digests(const StateUpdate& whole) {
    SegmentState capabilities = capabilities_in(whole).value();
    capabilities.congestion.clear();
    std::vector<uint8_t> head;
    Writer write(head);
    write(whole.node, whole.incarnation, whole.started, whole.sequence);
    capabilities.first_fields(write);
    first.add(head).add(whole.tail.first(kFirstTailSize));

    crypto::Hasher rest("shortpipe state, later fields");
    rest.add(whole.tail.subspan(kFirstTailSize));
    for (const ByteView& record : whole.segments) {
      const ByteView known = first_fields_of(record);
      if (&record != &whole.segments.front()) first.add(known);
      rest.add(record.subspan(known.size()));
    }
    std::copy_n(rest.finish().begin(), later.size(), later.begin());
  }

  crypto::Hasher first{"shortpipe state"};
  decltype(Signed::later_fields) later{};
};

}  // namespace

std::string sign_state(const StateUpdate& whole, const crypto::Signer& signer) {
  Digests digests(whole);
  std::vector<uint8_t> bytes;
  Writer{bytes}(digests.later, signer.sign(digests.first.add(digests.later).finish()));
  return {bytes.begin(), bytes.end()};
}

bool claims_signature(const StateUpdate& update) { return signature_in(update).has_value(); }

StateProof check_state(const StateUpdate& whole, std::span<const PublicKey> keys) {
  const std::optional<Signed> claim = signature_in(whole);
  if (!claim || keys.empty()) return {};
  Digests digests(whole);
  return {crypto::find_signer(keys, digests.first.add(claim->later_fields).finish(), claim->signature),
          digests.later == claim->later_fields};
}

StateUpdate without_later_fields(StateUpdate update) {
  for (ByteView& record : update.segments) record = first_fields_of(record);
  update.tail = update.tail.first(kFirstTailSize);
  return update;
}

}  // namespace shortpipe::tunnel
