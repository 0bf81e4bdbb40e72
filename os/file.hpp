#pragma once

#include <string>
#include <string_view>

#include "os/fd.hpp"

namespace shortpipe::os {

// Creates the file, or empties it.
Fd open_for_writing(const std::string& path);
void write_all(const Fd& file, std::string_view text, const std::string& name);
void write_file(const std::string& path, std::string_view text);

// Appends what one read gives, and returns false at the end of the file.
bool read_some(const Fd& file, std::string& text);
std::string read_file(const std::string& path);

struct Pipe {
  Fd reader;
  Fd writer;
};
Pipe make_pipe();

}  // namespace shortpipe::os
