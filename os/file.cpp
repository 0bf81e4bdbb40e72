#include "os/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace shortpipe::os {

Fd open_for_writing(const std::string& path) {
  return Fd(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), "open " + path));
}

void write_all(const Fd& file, std::string_view text, const std::string& name) {
  while (!text.empty()) {
    text.remove_prefix(checked(write(file.get(), text.data(), text.size()), "write " + name));
  }
}

void write_file(const std::string& path, std::string_view text) {
  write_all(open_for_writing(path), text, path);
}

bool read_some(const Fd& file, std::string& text) {
  std::array<char, 4096> block{};
  const ssize_t size = checked(read(file.get(), block.data(), block.size()), "read");
  text.append(block.data(), size);
  return size > 0;
}

std::string read_file(const std::string& path) {
  const Fd file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path));
  std::string text;
  while (read_some(file, text)) continue;
  return text;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace shortpipe::os
