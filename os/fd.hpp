#pragma once

#include <string_view>
#include <utility>

namespace shortpipe::os {

// The one owner of a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Fd();

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

// Throws std::system_error for errno, naming what was being done.
[[noreturn]] void throw_errno(std::string_view what);

// Passes a system call's result through, or throws if it failed.
template <class Result>
Result checked(Result result, std::string_view what) {
  if (result < 0) throw_errno(what);
  return result;
}

}  // namespace shortpipe::os
