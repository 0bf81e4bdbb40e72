#include "tests/sim/program.hpp"

#include <random>

#include "tunnel/wire/codec.hpp"

namespace shortpipe::sim {

// Its period is prime, so bytes that are moved by any usual amount do not match.
static ByteView pattern_at(uint64_t offset) {
  constexpr size_t kPeriod = 65521;
  static const std::vector<uint8_t> pattern = [] {
    std::vector<uint8_t> bytes(kPeriod);
    std::ranges::generate(bytes, std::minstd_rand());
    return bytes;
  }();
  return ByteView(pattern).subspan(offset % kPeriod);
}

ProgramLeg::ProgramLeg(std::list<ProgramLeg*>& legs, Program& program, bool connected)
    : legs_(legs), place_(legs_.insert(legs_.end(), this)), program_(program), connected_(connected) {}

ProgramLeg::~ProgramLeg() {
  if (!is_taken_over_) program_.was_reset = !std::exchange(program_.closed, true);
  legs_.erase(place_);
}

std::vector<uint8_t> ProgramLeg::describe(tunnel::ParcelWriter& /*parcel*/) {
  std::vector<uint8_t> place;
  tunnel::Writer{place}(static_cast<uint32_t>(std::distance(legs_.begin(), place_)));
  return place;
}

std::unique_ptr<ProgramLeg> ProgramLeg::take_over(std::list<ProgramLeg*>& legs, ByteView description) {
  uint32_t place = 0;
  tunnel::Reader{description}(place);
  ProgramLeg& old = **std::next(legs.begin(), place);
  old.is_taken_over_ = true;
  return std::make_unique<ProgramLeg>(legs, old.program_, old.connected_);
}

void ProgramLeg::step() {
  appetite_ = program_.read_rate ? (*program_.read_rate * kStep).count : UINT64_MAX;
  supply_ = program_.write_size;
  if (on_ready) on_ready();
}

std::optional<tunnel::Cause> ProgramLeg::failure() const {
  return program_.aborts ? std::optional(tunnel::Cause::kAborted) : std::nullopt;
}

tunnel::Leg::Read ProgramLeg::read(std::span<const Space> pieces) {
  if (program_.sent == program_.to_send) return {.end = End::kFinished};
  if (program_.aborts) return {.end = End::kAborted};
  const uint64_t before = program_.sent;
  for (Space rest : pieces) {
    while (const size_t size = std::min(
               {rest.size(), pattern_at(program_.sent).size(), program_.to_send - program_.sent, supply_})) {
      supply_ -= size;
      std::copy_n(pattern_at(program_.sent).data(), size, rest.data());
      program_.sent += size;
      rest = rest.subspan(size);
    }
  }
  return {program_.sent - before};
}

size_t ProgramLeg::write(std::span<const ByteView> pieces) {
  const uint64_t before = program_.received;
  for (ByteView rest : pieces) {
    while (const size_t size = std::min({rest.size(), pattern_at(program_.received).size(), appetite_})) {
      program_.corrupt |= !std::equal(rest.data(), rest.data() + size, pattern_at(program_.received).data());
      program_.received += size;
      appetite_ -= size;
      rest = rest.subspan(size);
    }
  }
  return program_.received - before;
}

}  // namespace shortpipe::sim
