#pragma once

#include <optional>
#include <vector>

#include "tunnel/context.hpp"
#include "tunnel/schedule/codel.hpp"
#include "tunnel/schedule/shaper.hpp"
#include "tunnel/schedule/turns.hpp"
#include "tunnel/wire/frame.hpp"

namespace shortpipe::tunnel {

// One class's frames. Hosts get equal shares of bytes, and each host's flows equal shares of
// that. Only packets are dropped for waiting too long.
class FairQueue {
 public:
  struct Parameters {
    int64_t quantum = 16 * 1024;
    Codel::Parameters codel;
    Wire wire;
  };
  struct Waiting {
    Frame frame;
    Time since;
  };

  FairQueue(Context& context, const Parameters& parameters) : context_(context), parameters_(parameters) {}
  FairQueue(const FairQueue&) = delete;
  ~FairQueue() { take_all(); }

  void push(Frame frame);
  std::optional<Waiting> pop();
  // Counts against the host's share, though it left by another segment.
  void charge(HostId host, Bytes size) { hosts_.charge(host, static_cast<int64_t>(size.count)); }

  size_t bytes() const { return bytes_; }
  size_t hosts() const { return hosts_.size(); }
  size_t backlog(HostId host, const FlowId& flow) const;
  uint64_t dropped_packets() const { return dropped_packets_; }
  uint64_t marked_packets() const { return marked_packets_; }

  // Drops a flow's frames that start at or after `offset`.
  void cancel(HostId host, const FlowId& flow, uint64_t offset, const Route* only_on = nullptr);
  // Drops the later half of about the longest queue of the whole node that is not its own data, and returns
  // the frame with the lowest offset among them.
  static std::optional<Frame> shed_longest(Context& context);
  // Each flow's frames stay in their order.
  std::vector<Frame> take_all();

 private:
  struct Host;
  struct Flow : LongQueues::Queue {
    FairQueue* owner = nullptr;
    Host* host = nullptr;
    std::list<Waiting> frames;
    size_t bytes = 0;
    Codel codel;
    bool empty() const { return bytes == 0; }
  };
  struct Host {
    Turns<FlowId, Flow, OwnHash> flows;
    size_t bytes = 0;
    size_t packet_bytes = 0;  // no window limits these two
    size_t opening_bytes = 0;
    bool empty() const { return bytes == 0; }
  };

  Waiting remove(Host& host, Flow& flow, std::list<Waiting>::iterator place);
  void rank(Flow& flow);
  bool has_room_for(const Frame& frame, const FlowId& key);
  bool is_stale(const Waiting& packet) const;
  bool survives_wait(Flow& flow, Waiting& packet);
  void count_drop();

  Context& context_;
  const Parameters& parameters_;
  Turns<HostId, Host> hosts_;
  size_t bytes_ = 0;
  uint64_t dropped_packets_ = 0;
  uint64_t marked_packets_ = 0;
};

}  // namespace shortpipe::tunnel
