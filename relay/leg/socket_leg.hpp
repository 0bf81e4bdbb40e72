#pragma once

#include <optional>

#include "relay/inheritance.hpp"
#include "relay/leg/leg_state.hpp"
#include "runtime/loop.hpp"
#include "tunnel/flow/leg.hpp"

namespace shortpipe::relay {

// The options that every leg needs. Accepted sockets inherit them from their listener.
void prepare_leg_socket(const os::Fd& socket);
// Lets it speak as an end host, on loopback, from where the edge's rules pass its packets into the TUN. Being
// bound there also keeps the host from taking the same packets for its own while it forwards them.
bool put_behind_tun(const os::Fd& socket);

// A leg on a TCP socket. Its subclasses differ in how they come by the socket.
class SocketLeg : public tunnel::Leg {
 public:
  explicit SocketLeg(Loop& loop) : loop_(loop) {}

  // `error` is what the socket has already reported, if anything.
  void adopt(os::Fd connected, int error = 0);

  bool connected() const override { return connected_; }
  std::optional<tunnel::Cause> failure() const override { return failure_; }
  bool readable() const override { return connected_ && (readable_ || failure_); }
  Read read(std::span<const Space> pieces) override;
  void expect_rate(Rate rate) override;
  size_t write(std::span<const ByteView> pieces) override;
  void finish_writing() override;
  size_t unacknowledged() const override;
  void close() override;
  Health health() const override;
  std::vector<uint8_t> describe(tunnel::ParcelWriter& parcel) final;
  // In place of `adopt`.
  void resume(const LegState& state, Inheritance& inheritance);

  // Sends the end host a keepalive, once that has been silent for a second.
  void probe();

 protected:
  virtual void describe_kind(LegState& /*state*/) const {}
  // Takes a socket on which `connect` was called.
  void await_connection(os::Fd connecting);
  void fail_to_connect(int error);
  bool is_open_in_kernel() const;
  const os::Fd& socket() const { return watch_.value().fd(); }

 private:
  void on_connected(int error);
  void note_error(int error);
  void settle();
  void watch_for_error();
  void watch_for_data();
  void notify() const;

  Loop& loop_;
  std::optional<Watch> watch_;
  Timer settling_{loop_};
  std::optional<tunnel::Cause> failure_;
  std::optional<Rate> expected_;
  bool connected_ = false;
  bool readable_ = true;
  bool writable_ = true;
  bool wrote_bulk_ = false;
  bool settled_ = false;
  bool probing_ = false;
  bool cut_short_ = false;
  bool at_urgent_byte_ = false;
};

}  // namespace shortpipe::relay
