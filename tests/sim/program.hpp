#pragma once

#include <list>
#include <memory>
#include <optional>

#include "base/units.hpp"
#include "tunnel/flow/leg.hpp"

namespace shortpipe::sim {

inline constexpr Duration kStep = 1ms;

// A program at one end of a connection. It sends a known pattern and checks the one that it receives.
struct Program {
  uint64_t to_send = 0;
  uint64_t write_size = UINT64_MAX;  // at most one write a millisecond, if it is set
  std::optional<Rate> read_rate;     // unset: as fast as it comes
  bool aborts = false;               // set it to reset the connection; a stream that has ended stays whole
  bool answers = true;               // a server that does not leaves the dial pending

  uint64_t sent = 0;
  uint64_t received = 0;
  bool corrupt = false;
  bool saw_end = false;
  bool was_reset = false;
  bool closed = false;
};

struct Connection {
  Program client;
  Program server;
  int dials = 0;

  bool whole() const {
    return client.saw_end && server.saw_end && client.received == server.to_send &&
           server.received == client.to_send;
  }
  bool over() const { return client.closed && (server.closed || dials == 0); }
};

// A program's connection to its edge. It is in `legs` for as long as it lives.
class ProgramLeg final : public tunnel::Leg {
 public:
  ProgramLeg(std::list<ProgramLeg*>& legs, Program& program, bool connected);
  ~ProgramLeg() override;

  void step();

  bool connected() const override { return connected_; }
  std::optional<tunnel::Cause> failure() const override;
  void admit() override { connected_ = true; }
  bool readable() const override { return true; }
  Read read(std::span<const Space> pieces) override;
  size_t write(std::span<const ByteView> pieces) override;
  void finish_writing() override { program_.saw_end = true; }
  size_t unacknowledged() const override { return 0; }
  void close() override { program_.closed = true; }
  std::vector<uint8_t> describe(tunnel::ParcelWriter& parcel) override;
  // Takes the connection from the leg that gave the description.
  static std::unique_ptr<ProgramLeg> take_over(std::list<ProgramLeg*>& legs, ByteView description);

 private:
  std::list<ProgramLeg*>& legs_;
  std::list<ProgramLeg*>::iterator place_;
  Program& program_;
  bool connected_;
  bool is_taken_over_ = false;
  uint64_t appetite_ = 0;
  uint64_t supply_ = 0;
};

}  // namespace shortpipe::sim
