#pragma once

#include "tunnel/mesh/mesh.hpp"
#include "tunnel/wire/seal.hpp"

namespace shortpipe::tunnel {

// Deals with the routes by which bad frames come. Such a frame may once have been a good one, so both edges
// repeat what they have under way on that route. A route that keeps it up is shunned.
//
// A forger can name any route that it is on, and no other. So it is the route that is blamed, not its nodes.
class PathWatch {
 public:
  // Tells that edge, along that route, or returns false if that cannot be done yet.
  using Complain = std::function<bool(NodeId edge, const Route& along, const Complaint& complaint)>;

  PathWatch(Context& context, Mesh& mesh, Complain complain)
      : context_(context), mesh_(mesh), complain_(std::move(complain)) {}

  struct Fault {
    bool is_loss = true;
    bool is_to_blame = true;  // else the frame may have crossed a restart or a reload
  };

  // Routes lead away from this node.
  void on_bad_frame(const Route& route, NodeId edge, Fault fault);
  void on_complaint(NodeId edge, const Complaint& complaint);
  void tick();

  std::vector<ShunnedPath> shunned() const;

 private:
  struct Entry {
    NodeId edge{};
    Time troubled_at;
    bool has_dropped = false;  // this edge has, since it last complained
    bool must_repeat = false;
    Time repaired_at;
    unsigned repairs_in_a_row = 0;
    unsigned strikes = 0;
    Time struck_at;
    std::optional<Time> shunned_until;
    Duration shunned_for{};
  };

  Entry* enter(const Route& route, NodeId edge);
  void strike(const Route& route, Entry& entry);
  bool complain(const Route& route, const Entry& entry, bool has_lost);
  void repair(const Route& route, Entry& entry);
  void shun(const Route& route, Entry& entry);
  ShunnedPath describe(const Route& route, const Entry& entry) const;

  Context& context_;
  Mesh& mesh_;
  Complain complain_;
  std::map<Route, Entry> entries_;
  NoticeLimit notices_;
};

}  // namespace shortpipe::tunnel
