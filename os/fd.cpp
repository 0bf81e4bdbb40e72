#include "os/fd.hpp"

#include <unistd.h>

#include <string>
#include <system_error>

namespace shortpipe::os {

Fd::~Fd() {
  if (descriptor_ >= 0) close(descriptor_);
}

void throw_errno(std::string_view what) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), std::string(what));
}

}  // namespace shortpipe::os
