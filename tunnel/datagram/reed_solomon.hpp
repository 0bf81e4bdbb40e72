#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

// A systematic Cauchy code over GF(256), on ISA-L. Any N symbols of a block give back its N originals.
// A block has up to Fec::kMost originals and as many repairs, all of one size.
namespace shortpipe::tunnel {

using Symbol = std::vector<uint8_t>;

std::vector<Symbol> make_repairs(std::span<Symbol> originals, unsigned count);

// Fills in the originals that are empty. It takes as many repairs, by their index.
void recover(std::span<Symbol> originals, std::map<uint8_t, Symbol>& repairs);

}  // namespace shortpipe::tunnel
