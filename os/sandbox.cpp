#include "os/sandbox.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "os/child.hpp"
#include "os/file.hpp"

namespace shortpipe::os {
namespace {

void unshare_namespaces() {
  constexpr int kKinds = CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID;
  if (unshare(kKinds) == 0) return;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  checked(unshare(kKinds | CLONE_NEWUSER), "make namespaces, which takes root or user namespaces");
  write_file("/proc/self/setgroups", "deny");
  write_file("/proc/self/uid_map", fmt::format("0 {} 1", user));
  write_file("/proc/self/gid_map", fmt::format("0 {} 1", group));
}

// Returns only in the child. The parent reaps orphans until that child ends, and then ends the same way.
void continue_in_child() {
  const pid_t child = checked(fork(), "fork");
  if (child == 0) return;
  int status = 0;
  while (checked(wait(&status), "wait") != child) continue;
  _exit(exit_code_of(status));
}

Fd current_network() {
  return Fd(checked(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open the network namespace"));
}

}  // namespace

void enter_sandbox() {
  unshare_namespaces();
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "keep mounts private");
  Pipe lifeline = make_pipe();
  continue_in_child();

  // This is process 1, whose death is that of all the others. Its parent may have gone already.
  checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the sandbox to its parent");
  lifeline.writer = {};
  pollfd hangup{lifeline.reader.get()};
  if (poll(&hangup, 1, 0) != 0) _exit(EXIT_FAILURE);
  checked(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
  continue_in_child();
}

std::string path_of(const Fd& descriptor) {
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor.get());
}

Fd make_anonymous_directory() {
  const Fd tmpfs(checked(fsopen("tmpfs", FSOPEN_CLOEXEC), "open tmpfs"));
  checked(fsconfig(tmpfs.get(), FSCONFIG_SET_STRING, "mode", "0700", 0), "set the mode of a tmpfs");
  checked(fsconfig(tmpfs.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make a tmpfs");
  return Fd(checked(fsmount(tmpfs.get(), FSMOUNT_CLOEXEC, 0), "mount a tmpfs"));
}

NetNamespace::NetNamespace() {
  const Fd home = current_network();
  checked(unshare(CLONE_NEWNET), "make a network namespace");
  handle_ = current_network();
  checked(setns(home.get(), CLONE_NEWNET), "leave a network namespace");
}

NetNamespace::Visit::Visit(const NetNamespace& host) : home_(current_network()) {
  checked(setns(host.handle_.get(), CLONE_NEWNET), "enter a network namespace");
}

NetNamespace::Visit::~Visit() {
  if (setns(home_.get(), CLONE_NEWNET) != 0) std::abort();
}

}  // namespace shortpipe::os
