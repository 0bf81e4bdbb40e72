#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/units.hpp"

// Both throw an InputError that names the file.
namespace shortpipe::config {

// `kind` is what the file should be, such as "a key file".
std::string read_file(const std::string& path, Bytes limit, std::string_view kind);

// Never overwrites or follows a link, and leaves no file if it fails.
void write_new_file(const std::string& path, std::string_view content, mode_t mode);

}  // namespace shortpipe::config
