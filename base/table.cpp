#include "base/table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shortpipe {

std::string format_table(const std::vector<TableRow>& rows) {
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  std::vector<ptrdiff_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::ranges::count_if(row[i], starts_character));
    }
  }
  std::string table;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}", row[i], widths[i] + 2);
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace shortpipe
