#include "os/child.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "os/file.hpp"

namespace shortpipe::os {

Child::Child(Arguments arguments, const Fd& output) {
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output) {
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
  }
  const int error = posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "start " + arguments[0]);
}

Child::~Child() {
  if (pid_ == 0 || exit_code_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Child::has_ended() {
  reap(WNOHANG);
  return exit_code_.has_value();
}

int Child::wait() {
  reap(0);
  return *exit_code_;
}

void Child::reap(int options) {
  int status = 0;
  if (!exit_code_ && checked(waitpid(pid_, &status, options), "wait for a child") == pid_) {
    exit_code_ = exit_code_of(status);
  }
}

Outcome run_to_end(Arguments arguments) {
  Pipe pipe = make_pipe();
  Child child(std::move(arguments), pipe.writer);
  pipe.writer = {};
  Outcome outcome;
  while (read_some(pipe.reader, outcome.output)) continue;
  outcome.exit_code = child.wait();
  return outcome;
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace shortpipe::os
