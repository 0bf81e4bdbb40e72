#pragma once

#include <stdexcept>

namespace shortpipe {

// A fault in what the user typed or stored. The message is complete, and is printed as it is.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shortpipe
