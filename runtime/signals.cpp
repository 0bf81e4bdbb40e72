#include "runtime/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

namespace shortpipe {

static sigset_t handled_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  return signals;
}

void Signals::hold_back() {
  const sigset_t signals = handled_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

static os::Fd divert_signals() {
  Signals::hold_back();
  const sigset_t signals = handled_signals();
  return os::Fd(os::checked(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "watch for signals"));
}

Signals::Signals(Loop& loop, Callback on_stop, Callback on_hang_up)
    : watch_(loop, divert_signals()), on_stop_(std::move(on_stop)), on_hang_up_(std::move(on_hang_up)) {
  watch_.wait(Watch::kReadable, [this] { read_one(); });
}

void Signals::read_one() {
  signalfd_siginfo signal{};
  if (read(watch_.fd().get(), &signal, sizeof signal) > 0)
    signal.ssi_signo == SIGHUP ? on_hang_up_() : on_stop_();
  watch_.wait(Watch::kReadable, [this] { read_one(); });
}

}  // namespace shortpipe
