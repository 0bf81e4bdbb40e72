#include "config/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shortpipe::config {
namespace {

struct Close {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, Close>;

[[noreturn]] void refuse(const std::string& path, std::string_view action, int error) {
  const std::string mend =
      error == EACCES ? fmt::format("; it or its folder must belong to user {}", geteuid()) : "";
  throw InputError(fmt::format("{}: cannot {}: {}{}", printable(path), action, std::strerror(error), mend));
}

}  // namespace

std::string read_file(const std::string& path, Bytes limit, std::string_view kind) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse(path, "read", errno);
  std::string content(limit.count + 1, '\0');
  content.resize(std::fread(content.data(), 1, content.size(), file.get()));
  if (std::ferror(file.get()) != 0) refuse(path, "read", errno);
  if (content.size() > limit.count) {
    throw InputError(
        fmt::format("{}: larger than {}, the limit for {}", printable(path), to_string(limit), kind));
  }
  return content;
}

void write_new_file(const std::string& path, std::string_view content, mode_t mode) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0 && errno == EEXIST) {
    throw InputError(fmt::format("{}: already exists, and is never overwritten", printable(path)));
  }
  if (descriptor < 0) refuse(path, "create", errno);
  const File file(fdopen(descriptor, "wb"));
  if (file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
      std::fflush(file.get()) == 0 && fsync(descriptor) == 0) {
    return;
  }
  const int error = errno;
  unlink(path.c_str());
  refuse(path, "write", error);
}

void edit_file(const std::string& path, Bytes limit, std::string_view kind,
               const std::function<std::string(const std::string&)>& edit) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) refuse(path, "read", error.value());
  const File folder(std::fopen(real.parent_path().c_str(), "re"));
  struct stat old{};
  if (!folder || flock(fileno(folder.get()), LOCK_EX) != 0 || stat(real.c_str(), &old) != 0 ||
      access(real.c_str(), W_OK) != 0)
    refuse(path, "change", errno);

  const std::string content = edit(read_file(path, limit, kind));
  const std::string draft = fmt::format("{}.{}.new", real.string(), getpid());
  write_new_file(draft, content, 0600);
  if (chown(draft.c_str(), old.st_uid, old.st_gid) != 0 ||
      chmod(draft.c_str(), old.st_mode & ALLPERMS) != 0 || std::rename(draft.c_str(), real.c_str()) != 0) {
    const int why = errno;
    unlink(draft.c_str());
    refuse(path, "replace", why);
  }
  fsync(fileno(folder.get()));
}

}  // namespace shortpipe::config
