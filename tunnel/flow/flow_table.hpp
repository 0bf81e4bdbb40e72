#pragma once

#include <unordered_map>

#include "tunnel/flow/flow.hpp"
#include "tunnel/flow/seen_flows.hpp"
#include "tunnel/host.hpp"

namespace shortpipe::tunnel {

// The flows that end at this node: it admits them, hands them their frames, and runs those that are ready.
class FlowTable {
 public:
  FlowTable(Context& context, Mesh& mesh, Host& host);

  // Starts a flow for a client, or refuses the leg.
  void open(std::unique_ptr<Leg> client, NodeId exit, Open request, Opening opening, const Chain* preferred);
  void receive(Frame frame);
  void wake(const FlowId& id);
  void abort_all();

  void tick();
  void service();
  std::optional<Time> deadline() const;

  size_t size() const { return flows_.size(); }
  void for_each(const std::function<void(const Flow&)>& visit) const;

 private:
  struct Entry {
    explicit Entry(Channel channel) : flow(std::move(channel)) {}
    Flow flow;
    bool ready = false;
    bool late = false;
  };

  Flow& add(const FlowId& id, const Route& route);
  std::unique_ptr<Leg> watched(std::unique_ptr<Leg> leg, const FlowId& id);
  void on_open(const Frame& frame);
  std::optional<Cause> objection(const Open& request, NodeId origin);
  void on_stray(Frame frame);
  void answer_with_reset(const Frame& frame, Cause cause);
  void forget(const FlowId& id);
  void run(const FlowId& id, bool late);
  void update_paths();
  void review_flows();

  Context& context_;
  Mesh& mesh_;
  Host& host_;
  std::unordered_map<FlowId, Entry, OwnHash> flows_;
  std::map<Route, std::shared_ptr<Path>> paths_;
  std::unordered_map<NodeId, uint64_t> next_numbers_;
  SeenFlows seen_;
  size_t awaiting_open_ = 0;

  std::vector<FlowId> ready_;
  std::vector<FlowId> late_;
  std::vector<FlowId> running_;
  Time late_at_;
  Time reviewed_at_;
  uint64_t topology_version_ = 0;
};

}  // namespace shortpipe::tunnel
