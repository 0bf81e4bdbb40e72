#pragma once

#include <sys/types.h>

#include "runtime/loop.hpp"

namespace shortpipe::daemon {

// How this process was started. Take it before the program's file can be replaced.
struct Invocation {
  Invocation();

  std::string path;  // not resolved, since an upgrade may swap a link
  std::vector<std::string> arguments;
};

// The process that `shortpipe upgrade` starts: the program now at the daemon's path, with the daemon's own
// arguments and `--take-over`. Unless it takes over, it is killed with this object.
class Successor {
 public:
  struct Failure {
    std::string why;
    bool is_bad_input = false;
  };
  using Failed = std::function<void(const Failure&)>;

  // Throws if it cannot start. `failed` may destroy this object.
  Successor(Loop& loop, const Invocation& invocation, Failed failed);
  Successor(const Successor&) = delete;
  ~Successor();

  // What the daemon itself has seen go wrong, in case the process does not say.
  void note(std::string why) { noted_ = std::move(why); }

  // These two are for that process's own use.
  static void report_failure(std::string_view why);
  static void report_success();

 private:
  void read_report();
  void fail(std::string otherwise);

  Failed failed_;
  pid_t pid_ = 0;
  std::optional<Watch> report_;
  std::string reported_;
  std::string noted_;
  Timer deadline_;
};

}  // namespace shortpipe::daemon
