#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "os/fd.hpp"

namespace shortpipe::os {

using Arguments = std::vector<std::string>;  // the first is the program, looked up in PATH

// The one owner of a child process, which it kills if it is still running.
class Child {
 public:
  // `output` takes both standard output and standard error. Without it, they stay this process's own.
  explicit Child(Arguments arguments, const Fd& output = {});
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)), exit_code_(other.exit_code_) {}
  ~Child();

  pid_t pid() const { return pid_; }
  bool has_ended();
  int wait();  // for the exit code

 private:
  void reap(int options);

  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

struct Outcome {
  int exit_code = 0;
  std::string output;
};
Outcome run_to_end(Arguments arguments);

// As a shell has it: 128 plus the signal, for a process that was killed.
int exit_code_of(int wait_status);

}  // namespace shortpipe::os
