#pragma once

#include <string>
#include <vector>

namespace shortpipe {

using TableRow = std::vector<std::string>;

// Left-aligned columns, two spaces apart, one line a row.
std::string format_table(const std::vector<TableRow>& rows);

}  // namespace shortpipe
