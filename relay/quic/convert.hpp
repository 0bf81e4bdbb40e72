#pragma once

#include <gnutls/crypto.h>
#include <ngtcp2/ngtcp2.h>

#include <cstring>

#include "base/slice.hpp"
#include "os/socket_address.hpp"
#include "os/udp.hpp"

// Between ngtcp2's types and this project's.
namespace shortpipe::relay::quic {

constexpr ngtcp2_duration to_library(Duration time) {
  return static_cast<uint64_t>(time.count()) * NGTCP2_MICROSECONDS;
}
constexpr ngtcp2_tstamp to_library(Time time) { return to_library(time.time_since_epoch()); }
// Rounded up, so that a timer never fires early.
constexpr Duration duration_of(ngtcp2_duration time) {
  return Duration(time / NGTCP2_MICROSECONDS + (time % NGTCP2_MICROSECONDS > 0 ? 1 : 0));
}
constexpr Time time_of(ngtcp2_tstamp time) { return Time(duration_of(time)); }

// A node makes all its connection identifiers of this size, since a short header does not tell it.
using ConnectionId = uint64_t;

inline ConnectionId id_of(const uint8_t* bytes) {
  ConnectionId id = 0;
  std::memcpy(&id, bytes, sizeof id);
  return id;
}

inline ngtcp2_cid random_id() {
  ngtcp2_cid id{.datalen = sizeof(ConnectionId)};
  gnutls_rnd(GNUTLS_RND_NONCE, id.data, id.datalen);
  return id;
}

class LibraryPath {
 public:
  explicit LibraryPath(const os::UdpPath& path = {})
      : local_(os::to_kernel({path.local})), remote_(os::to_kernel(path.remote)) {}
  LibraryPath(const LibraryPath&) = delete;

  ngtcp2_path* get() { return &path_; }
  os::UdpPath read() const { return {os::from_kernel(local_).address, os::from_kernel(remote_)}; }

 private:
  os::SocketAddress local_;
  os::SocketAddress remote_;
  ngtcp2_path path_{{&local_.any, local_.size}, {&remote_.any, remote_.size}, nullptr};
};

}  // namespace shortpipe::relay::quic
