#pragma once

#include <string>

#include "os/fd.hpp"

namespace shortpipe::os {

// Carries on in a new process that has its own network, mounts and process ids, and its own users too
// if the caller lacks the privilege for those. The calling process only waits, and exits with the same
// status. However it ends, the kernel then kills everything that was started inside.
// The process must have no other thread.
void enter_sandbox();

// A name for one of this process's descriptors, by which other processes can open the same thing.
std::string path_of(const Fd& descriptor);

// An empty directory in memory that is mounted nowhere, and so goes away with its descriptor.
Fd make_anonymous_directory();

// A network namespace with no name: it lives as long as this object or a process inside it.
class NetNamespace {
 public:
  // Keeps the calling thread in a namespace. Sockets, devices and children made meanwhile stay there.
  class Visit {
   public:
    explicit Visit(const NetNamespace& host);
    Visit(const Visit&) = delete;
    ~Visit();

   private:
    Fd home_;
  };

  NetNamespace();
  std::string path() const { return path_of(handle_); }

 private:
  Fd handle_;
};

}  // namespace shortpipe::os
