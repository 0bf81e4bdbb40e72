#pragma once

#include <memory>

#include "tunnel/flow/active_routes.hpp"
#include "tunnel/seal/sealing.hpp"

namespace shortpipe::tunnel {

// Sends one flow's frames to its other edge.
struct Channel {
  Context& context;
  Mesh& mesh;
  Sealing& sealing;
  ActiveRoutes& routes;
  FlowId id;
  NodeId edge;  // the other one
  std::shared_ptr<ActiveRoute> route;
  Account account;
  std::shared_ptr<RouteChoice> bond;  // null if the flow keeps to `route`

  void send(FrameType type, uint64_t position, uint8_t flags = 0, Slice body = {}) const {
    send_along(route->segments(), type, position, flags, std::move(body));
  }
  void send_along(const Route& path, FrameType type, uint64_t position, uint8_t flags, Slice body) const {
    sealing.send({type, flags, 0, path, id, position, std::move(body), account, edge});
  }
  // On the second path, if the flow is duplicated.
  void send_copy(FrameType type, uint64_t position, uint8_t flags = 0, const Slice& body = {}) const {
    if (!bond || bond->kind != Paths::kDuplicate) return;
    for (const Route& path : mesh.router().paths(*bond)) {
      if (path != route->segments()) return send_along(path, type, position, flags, body);
    }
  }
  size_t frame_size() const {
    return std::min(route->frame_size(),
                    mesh.queue_of(route->segments()).frame_limit(account).value_or(SIZE_MAX));
  }
  // How much of the flow waits for its first segment.
  size_t backlog() const { return mesh.queue_of(route->segments()).backlog(account, id); }
  void cancel_from(uint64_t offset) const { mesh.queue_of(route->segments()).cancel(account, id, offset); }
};

}  // namespace shortpipe::tunnel
