#pragma once

#include <string_view>

#include "base/units.hpp"

// Quantities as people type them. Each parser throws an InputError that says what is wrong and what to
// write; the caller adds where.
namespace shortpipe {

Rate parse_rate(std::string_view text);          // "1gbit", "1 Gbps", "500M", "500 Mbit/s"
Bytes parse_size(std::string_view text);         // "64MiB", "64M" (the same), "64 MB", "65536"
Duration parse_duration(std::string_view text);  // "50 ms", "1.5s", "2min"
double parse_percent(std::string_view text);     // "0.5%", as a fraction
double parse_number(std::string_view text);      // "2.5"

}  // namespace shortpipe
