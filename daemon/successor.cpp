#include "daemon/successor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <system_error>

#include "os/child.hpp"
#include "os/file.hpp"

namespace shortpipe::daemon {
namespace {

// The new process writes its error, if any, to a pipe at this descriptor, and this variable tells it so.
constexpr int kReportDescriptor = 3;
constexpr const char* kReportVariable = "SHORTPIPE_UPGRADING";
constexpr size_t kLongestReport = 64 * 1024;
constexpr Duration kPatience = 30s;
constexpr int kExitBadInput = 2;

std::vector<char*> as_list(std::vector<std::string>& texts) {
  std::vector<char*> list;
  list.reserve(texts.size() + 1);
  for (std::string& text : texts) list.push_back(text.data());
  list.push_back(nullptr);
  return list;
}

}  // namespace

Invocation::Invocation()
    : path(std::filesystem::absolute(
          reinterpret_cast<const char*>(getauxval(AT_EXECFN)))) {  // NOLINT(performance-no-int-to-ptr)
  std::istringstream line(os::read_file("/proc/self/cmdline"));
  for (std::string argument; std::getline(line, argument, '\0');) arguments.push_back(argument);
}

Successor::Successor(Loop& loop, const Invocation& invocation, Failed failed)
    : failed_(std::move(failed)), deadline_(loop) {
  std::vector<std::string> arguments = invocation.arguments;
  if (std::ranges::count(arguments, "--take-over") == 0)
    arguments.insert(std::ranges::find(arguments, "--"), "--take-over");
  std::vector<std::string> environment{fmt::format("{}=1", kReportVariable)};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (*entry != environment.front()) environment.emplace_back(*entry);
  }

  os::Pipe pipe = os::make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe.writer.get(), kReportDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, kReportDescriptor + 1);
  const int error = posix_spawn(&pid_, invocation.path.c_str(), &actions, nullptr, as_list(arguments).data(),
                                as_list(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "start " + invocation.path);

  fcntl(pipe.reader.get(), F_SETFL, O_NONBLOCK);
  report_.emplace(loop, std::move(pipe.reader)).wait(Watch::kReadable, [this] { read_report(); });
  deadline_.start(kPatience,
                  [this] { fail("the new process did not take over within " + to_string(kPatience)); });
}

Successor::~Successor() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Successor::read_report() {
  std::array<char, 4096> text{};
  const ssize_t size = read(report_->fd().get(), text.data(), text.size());
  if (size == 0) return fail("");
  if (size > 0 && reported_.size() < kLongestReport) reported_.append(text.data(), static_cast<size_t>(size));
  report_->wait(Watch::kReadable, [this] { read_report(); });
}

void Successor::fail(std::string otherwise) {
  // One that has closed the pipe by exiting keeps its exit code.
  kill(pid_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  if (otherwise.empty()) {
    otherwise = WIFSIGNALED(status)
                    ? fmt::format("the new process was killed by signal {}", WTERMSIG(status))
                    : fmt::format("the new program exited with {}; the daemon's log has what it said",
                                  WEXITSTATUS(status));
  }
  if (!noted_.empty()) otherwise += "; " + noted_;
  const Failure failure{reported_.empty() ? otherwise : reported_,
                        !reported_.empty() && os::exit_code_of(status) == kExitBadInput};
  std::exchange(failed_, nullptr)(failure);
}

void Successor::report_failure(std::string_view why) {
  if (std::getenv(kReportVariable) != nullptr) std::ignore = write(kReportDescriptor, why.data(), why.size());
}

void Successor::report_success() {
  if (std::getenv(kReportVariable) == nullptr) return;
  close(kReportDescriptor);
  unsetenv(kReportVariable);
}

}  // namespace shortpipe::daemon
