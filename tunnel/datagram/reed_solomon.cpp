#include "tunnel/datagram/reed_solomon.hpp"

#include <isa-l/erasure_code.h>

#include "base/transport.hpp"

namespace shortpipe::tunnel {
namespace {

using Matrix = std::vector<uint8_t>;  // row by row

constexpr size_t kTableSize = 32;  // ISA-L's, for each coefficient

uint8_t coefficient(size_t repair, size_t original) { return gf_inv((Fec::kMost + repair) ^ original); }

std::vector<uint8_t*> bytes_of(std::span<Symbol> symbols) {
  std::vector<uint8_t*> bytes;
  for (Symbol& symbol : symbols) bytes.push_back(symbol.data());
  return bytes;
}

std::vector<Symbol> multiply(Matrix matrix, std::vector<uint8_t*> inputs, size_t size) {
  std::vector<Symbol> outputs(matrix.size() / inputs.size(), Symbol(size));
  const auto columns = static_cast<int>(inputs.size());
  const auto rows = static_cast<int>(outputs.size());
  std::vector<uint8_t> tables(kTableSize * matrix.size());
  ec_init_tables(columns, rows, matrix.data(), tables.data());
  ec_encode_data(static_cast<int>(size), columns, rows, tables.data(), inputs.data(),
                 bytes_of(outputs).data());
  return outputs;
}

}  // namespace

std::vector<Symbol> make_repairs(std::span<Symbol> originals, unsigned count) {
  Matrix matrix;
  for (size_t repair = 0; repair < count; ++repair) {
    for (size_t original = 0; original < originals.size(); ++original)
      matrix.push_back(coefficient(repair, original));
  }
  return multiply(std::move(matrix), bytes_of(originals), originals.front().size());
}

// The known originals are first taken out of the repairs, so only a matrix of the missing ones is inverted.
void recover(std::span<Symbol> originals, std::map<uint8_t, Symbol>& repairs) {
  std::vector<uint8_t*> known;
  for (Symbol& original : originals) {
    if (!original.empty()) known.push_back(original.data());
  }
  Matrix of_known;
  Matrix of_missing;
  for (auto& [index, repair] : repairs) {
    known.push_back(repair.data());
    for (size_t original = 0; original < originals.size(); ++original)
      (originals[original].empty() ? of_missing : of_known).push_back(coefficient(index, original));
    for (const auto& other : repairs) of_known.push_back(other.first == index ? 1 : 0);
  }
  const size_t size = repairs.begin()->second.size();
  std::vector<Symbol> remainders = multiply(std::move(of_known), std::move(known), size);

  Matrix inverse(of_missing.size());
  gf_invert_matrix(of_missing.data(), inverse.data(), static_cast<int>(repairs.size()));
  std::vector<Symbol> found = multiply(std::move(inverse), bytes_of(remainders), size);
  auto next = found.begin();
  for (Symbol& original : originals) {
    if (original.empty()) original = std::move(*next++);
  }
}

}  // namespace shortpipe::tunnel
