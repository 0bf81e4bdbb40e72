#pragma once

#include "tunnel/flow/gauge.hpp"
#include "tunnel/flow/receiver.hpp"
#include "tunnel/flow/sender.hpp"
#include "tunnel/snapshot.hpp"

namespace shortpipe::tunnel {

// One edge's end of a split TCP connection: how it opens, and how it ends.
class Flow {
 public:
  explicit Flow(Channel channel);
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  // Before `open` or `accept`.
  void use_bond(std::shared_ptr<RouteChoice> bond);
  void open(std::unique_ptr<Leg> client, Open request, Opening opening);
  void accept(std::unique_ptr<Leg> server, Open request);

  void receive(Frame frame);
  // A LOST from a transit node, which nothing proves. `route` leads away from this edge.
  void on_hint_of_loss(const Route& route, uint64_t offset);
  // Moves whatever can move. `late` is set on the call that `wants_late_service` asked for.
  void service(bool late);
  bool wants_late_service() const;
  // Enforces the time limits, and repeats everything unconfirmed if the route may have lost frames.
  // Returns whether it needs service.
  bool review();
  void move_to(std::shared_ptr<ActiveRoute> route);
  // Makes the other edge say so if it no longer has the flow.
  void probe();
  void abort(Cause cause);

  // `write_head` begins its record. One whose leg cannot be handed over is left out.
  void describe(ParcelWriter& parcel, const std::function<void(Writer&)>& write_head);
  // In place of `open` or `accept`, from the rest of that record.
  void resume_from(Reader& in, std::unique_ptr<Leg> leg, Open request);
  void resume_chunk(const Record& record);

  FlowState state() const { return state_; }
  bool is_origin() const { return is_origin_; }
  const Open& request() const { return request_; }
  const Channel& channel() const { return channel_; }
  FlowSnapshot snapshot() const;

 private:
  // What is left of a stream after a reset: the other edge's while draining, and this one's while lingering.
  struct Rest {
    uint64_t size = 0;
    Cause cause{};
    Duration patience{};
    uint64_t taken = 0;  // by the end host, at `taken_at`
    Time taken_at;
  };

  // The only place where the state changes. Returns whether it did.
  bool on(FlowEvent event);
  void note_end(FlowOutcome::Party by, std::optional<Cause> cause);
  void carry_over(auto& io);
  void send_open();
  void send_opened();
  void send_reset_with_rest();
  void on_reset(const Frame& frame);
  void on_leg_failed();
  void relay(bool late);
  void drain(bool late);
  void linger();
  void resume();
  void take_hint();
  std::optional<Cause> overdue();
  std::vector<PathShare> shares() const;

  Channel channel_;
  FlowState state_ = FlowState::kAwaitingOpen;
  bool is_origin_ = false;
  bool ended_cleanly_ = false;
  std::unique_ptr<Leg> leg_;
  Open request_;
  Sender sender_{channel_};
  Gauge gauge_{channel_.context.now};
  Receiver receiver_{channel_, gauge_.own()};
  Rest rest_;
  Time started_;
  Time open_sent_at_;
  Time permitted_at_;  // by `end_to_end`, on its route
  std::optional<uint64_t> hinted_loss_;
  Time hints_paid_at_;
  uint64_t epoch_;
  uint64_t moves_ = 0;
  std::optional<FlowOutcome> outcome_;
};

}  // namespace shortpipe::tunnel
