#pragma once

#include <string_view>

#include "os/fd.hpp"

namespace shortpipe::tools {

// Where a slow answer goes, a line at a time. A client that gets no line for 10 s is dropped.
class Reply {
 public:
  virtual ~Reply() = default;
  virtual void send(std::string_view line) = 0;
  // The start of a line, or more of it.
  virtual void append(std::string_view text) = 0;
  // Sends the last line. The job is destroyed soon after, but not within this call.
  virtual void finish(std::string_view line) = 0;
  // The same, for an answer that has no line end.
  virtual void close() = 0;
  // For a request that goes on in a protocol of its own.
  virtual const os::Fd& connection() const = 0;
};

// The work behind a slow answer. It is destroyed when it has finished, or when its client goes away.
class Job {
 public:
  virtual ~Job() = default;
};

}  // namespace shortpipe::tools
