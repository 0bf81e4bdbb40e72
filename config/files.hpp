#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/units.hpp"

// All throw an InputError that names the file.
namespace shortpipe::config {

// `kind` is what the file should be, such as "a key file".
std::string read_file(const std::string& path, Bytes limit, std::string_view kind);

// Never overwrites or follows a link, and leaves no file if it fails.
void write_new_file(const std::string& path, std::string_view content, mode_t mode);

// Replaces a file's content with what `edit` makes of it, whole or not at all. It keeps the file's owner and
// mode, and any link to it. Edits in one folder take turns.
void edit_file(const std::string& path, Bytes limit, std::string_view kind,
               const std::function<std::string(const std::string&)>& edit);

}  // namespace shortpipe::config
