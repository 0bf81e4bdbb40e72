// Preloaded, this makes the kernel look like one that was built without BBR.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int setsockopt(int socket, int level, int option, const void* value, socklen_t size) noexcept {
  if (level == IPPROTO_TCP && option == TCP_CONGESTION &&
      std::string_view(static_cast<const char*>(value), size).starts_with("bbr")) {
    errno = ENOENT;
    return -1;
  }
  return static_cast<int>(syscall(SYS_setsockopt, socket, level, option, value, size));
}
