#include "os/sysctl.hpp"

#include <fstream>

namespace shortpipe::os {

std::optional<int64_t> read_sysctl(std::string name) {
  // A dot in a device's name is written as a slash.
  for (char& letter : name) letter = letter == '.' ? '/' : letter == '/' ? '.' : letter;
  std::ifstream file("/proc/sys/" + name);
  std::optional<int64_t> last;
  for (int64_t number = 0; file >> number;) last = number;
  return last;
}

}  // namespace shortpipe::os
