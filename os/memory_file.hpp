#pragma once

#include <vector>

#include "base/slice.hpp"
#include "os/fd.hpp"

// A file that lives only in memory, for passing much data to another process. Failures throw.
namespace shortpipe::os {

class MemoryFileWriter {
 public:
  explicit MemoryFileWriter(const char* name);

  void append(ByteView bytes);
  const Fd& finish();

 private:
  void write(ByteView bytes);

  Fd file_;
  std::vector<uint8_t> gathered_;
};

class MappedFile {
 public:
  explicit MappedFile(const Fd& file);
  MappedFile(const MappedFile&) = delete;
  ~MappedFile();

  ByteView bytes() const { return bytes_; }

 private:
  ByteView bytes_;
};

}  // namespace shortpipe::os
