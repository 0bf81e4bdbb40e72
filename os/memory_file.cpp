#include "os/memory_file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "os/file.hpp"

namespace shortpipe::os {

// Less than this is gathered, to share a system call.
constexpr size_t kLeastWrite = 32 * 1024;

MemoryFileWriter::MemoryFileWriter(const char* name)
    : file_(checked(memfd_create(name, MFD_CLOEXEC), "make a file in memory")) {}

void MemoryFileWriter::append(ByteView bytes) {
  const bool is_large = bytes.size() >= kLeastWrite;
  if (!is_large) gathered_.insert(gathered_.end(), bytes.begin(), bytes.end());
  if (is_large || gathered_.size() >= kLeastWrite) finish();
  if (is_large) write(bytes);
}

const Fd& MemoryFileWriter::finish() {
  write(gathered_);
  gathered_.clear();
  return file_;
}

void MemoryFileWriter::write(ByteView bytes) {
  write_all(file_, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, "a file in memory");
}

MappedFile::MappedFile(const Fd& file) {
  struct stat status{};
  checked(fstat(file.get(), &status), "look at a file in memory");
  const auto size = static_cast<size_t>(status.st_size);
  const void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (start == MAP_FAILED) throw_errno("map a file in memory");
  bytes_ = {static_cast<const uint8_t*>(start), size};
}

MappedFile::~MappedFile() { munmap(const_cast<uint8_t*>(bytes_.data()), bytes_.size()); }

}  // namespace shortpipe::os
