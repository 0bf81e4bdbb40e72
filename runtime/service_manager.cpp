#include "runtime/service_manager.hpp"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <chrono>

namespace shortpipe::service_manager {

void report_ready() { sd_notify(0, "READY=1"); }

void report_reloading() {
  // By the time, systemd tells the reload that it asked for from one that was already under way.
  const auto now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  sd_notify(0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now).c_str());
}

void report_stopping() { sd_notify(0, "STOPPING=1"); }

void report_successor(int pid) {
  constexpr uint64_t kMicroseconds = 5'000'000;
  sd_notifyf(0, "MAINPID=%d", pid);
  sd_notify_barrier(0, kMicroseconds);
}

}  // namespace shortpipe::service_manager
