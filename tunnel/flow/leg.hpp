#pragma once

#include <functional>
#include <optional>

#include "base/slice.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

class ParcelWriter;

// The TCP connection between an edge and an end host. No call blocks.
// Destroying it resets the connection, unless `close` came first: a short stream must never look complete.
class Leg {
 public:
  enum class End { kNotYet, kFinished, kAborted };
  struct Read {
    size_t size = 0;
    End end = End::kNotYet;  // only with a size of zero
  };

  static constexpr size_t kMostPieces = 32;  // in one read or write

  virtual ~Leg() = default;

  virtual bool connected() const = 0;
  // Set once the connection has failed. What arrived before that can still be read.
  virtual std::optional<Cause> failure() const = 0;

  // The answer to a client that is still waiting for one.
  virtual void admit() {}
  virtual void refuse(Cause /*cause*/) {}

  // False if a read would certainly find nothing.
  virtual bool readable() const = 0;
  virtual Read read(std::span<const Space> pieces) = 0;
  // About how fast the leg will be read, so that it buffers no more than that needs.
  virtual void expect_rate(Rate /*rate*/) {}
  virtual size_t write(std::span<const ByteView> pieces) = 0;
  virtual void finish_writing() = 0;
  // Bytes written that the host has not acknowledged.
  virtual size_t unacknowledged() const = 0;
  virtual void close() = 0;

  // Since it connected.
  struct Health {
    uint32_t arrived_out_of_order = 0;
    Duration window_closed_for{};  // by the end host
  };
  virtual Health health() const { return {}; }

  // What `Host::take_over` needs to go on with it in another process. Empty if that cannot be done.
  virtual std::vector<uint8_t> describe(ParcelWriter& /*parcel*/) { return {}; }

  // Called when it connects or fails, and when a read or write that fell short may go on.
  std::function<void()> on_ready;
};

}  // namespace shortpipe::tunnel
