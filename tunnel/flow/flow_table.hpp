#pragma once

#include <deque>
#include <unordered_map>

#include "tunnel/flow/flow.hpp"
#include "tunnel/flow/host.hpp"
#include "tunnel/flow/seen_flows.hpp"
#include "tunnel/flow/steering.hpp"
#include "tunnel/flow/unconfirmed_ends.hpp"
#include "tunnel/ip/rules.hpp"
#include "tunnel/mesh/sites.hpp"

namespace shortpipe::tunnel {

// The flows that end at this node: it admits them, hands them their frames, and runs those that are ready.
// No call works on more than kFlowsPerTurn of them.
class FlowTable {
 public:
  FlowTable(Context& context, const AddressPlan& addresses, Rules& rules, Mesh& mesh, Sites& sites,
            Sealing& sealing, Host& host);

  struct Wanted {
    Place exits;
    Open request;
    Opening opening{};
    Chain chain;  // may be empty
    ClassId traffic_class{};

    void fields(auto& io) { io(exits, request, opening, chain, traffic_class); }
  };

  // Starts a flow for a client, or refuses the leg. With no path, it first waits a while for one.
  void open(std::unique_ptr<Leg> client, Wanted wish);
  // On exactly this route for all of its life, and with no wait.
  void open_along(std::unique_ptr<Leg> client, const Route& route, Open request);
  void receive(Frame frame);
  void wake(const FlowId& id);
  // These two take effect over the next turns.
  void abort_all();
  // After a reload: resets the flows whose addresses no longer belong to their edges.
  void abort_misplaced();

  void tick();
  void service();
  std::optional<Time> deadline() const;

  size_t size() const { return flows_.size(); }
  FlowPage list(uint64_t cursor) const;

  void describe(ParcelWriter& parcel);
  void resume(const Record& record);

  std::function<void(const Flow&)> on_ended;
  // Before the flow is reset because another node has taken its other edge's place.
  std::function<void(const Flow&)> on_orphaned;

 private:
  struct Entry;
  using ByAge = std::map<uint64_t, Entry*>;
  struct Entry {
    explicit Entry(Channel channel)
        : flow(std::move(channel)), steering(flow.channel().mesh.topology().version()) {}
    Flow flow;
    Steering steering;
    ByAge::iterator place;
    bool dialling = false;
    bool ready = false;
    bool late = false;
  };

  struct Waiting {
    std::unique_ptr<Leg> client;
    Wanted wish;
    Time since;
  };

  // Returns false if it must go on waiting.
  bool try_to_start(Waiting& waiting);
  void serve_waiting();
  void refuse(Leg& client, Cause cause);
  Flow* resume_flow(Reader& in);
  // With no `choice`, the flow stays on `route`.
  void start(std::unique_ptr<Leg> client, const std::optional<Route>& route,
             const std::shared_ptr<RouteChoice>& choice, Open request, Opening opening,
             ClassId traffic_class);
  Entry& add(const FlowId& id, NodeId edge, const Route& route, const Account& account);
  std::optional<Cause> lack_of_room();
  void note_dial_over(Entry& entry);
  std::unique_ptr<Leg> watched(std::unique_ptr<Leg> leg, const FlowId& id);
  // The edge that it is from. Nothing if it must not be acted on.
  std::optional<NodeId> authenticate(const Frame& frame, Flow* flow);
  void on_open(const Frame& frame);
  std::shared_ptr<RouteChoice> bond_back(const Frame& open, const Open& request);
  std::optional<Cause> objection(const Open& request, NodeId origin);
  void on_stray(Frame frame);
  void answer_with_reset(const Frame& frame, NodeId edge, Cause cause);
  void forget(const FlowId& id);
  void wake(Entry& entry);
  void run(const FlowId& id, bool late);

  void follow_topology();
  void start_review();
  void review_some();
  void review(Entry& entry);
  bool is_misplaced(const Entry& entry) const;

  Context& context_;
  const AddressPlan& addresses_;
  Rules& rules_;
  Mesh& mesh_;
  Sites& sites_;
  Sealing& sealing_;
  Host& host_;
  std::unordered_map<FlowId, Entry, OwnHash> flows_;
  ByAge by_age_;  // an order that holds from one turn to the next
  uint64_t next_serial_ = 1;
  ActiveRoutes routes_{context_, mesh_};
  UnconfirmedEnds unconfirmed_ends_{context_, mesh_, routes_};
  std::unordered_map<NodeId, size_t> pending_dials_;  // by origin
  std::unordered_map<NodeId, uint64_t> next_numbers_;
  SeenFlows seen_;
  std::unordered_set<FlowId, OwnHash> awaiting_open_;
  Flow* resumed_ = nullptr;  // while a parcel is read: the flow whose chunks come next

  std::deque<Waiting> waiting_;
  size_t waiting_unseen_ = 0;  // those at the front that are due for a look
  uint64_t waiting_version_ = 0;

  std::deque<FlowId> ready_;
  std::vector<FlowId> late_;
  std::deque<FlowId> overdue_;  // from `late_`, once its time has come
  Time late_at_;

  // Each flow is reviewed once a second, and at once when a route in use is touched.
  uint64_t review_at_ = UINT64_MAX;  // a serial; the flows below it come next
  uint64_t review_until_ = 0;        // in the last round
  unsigned rounds_left_ = 0;
  bool checks_addresses_ = false;
  bool is_aborting_ = false;
  Time reviewed_at_;
  Time expired_at_;
  uint64_t topology_version_ = 0;
};

}  // namespace shortpipe::tunnel
