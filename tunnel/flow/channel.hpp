#pragma once

#include <memory>

#include "tunnel/flow/path.hpp"
#include "tunnel/mesh/mesh.hpp"

namespace shortpipe::tunnel {

// One flow's way to its other edge.
struct Channel {
  Context& context;
  Mesh& mesh;
  FlowId id;
  std::shared_ptr<Path> path;

  void send(FrameType type, uint64_t position, uint8_t flags = 0, Slice body = {}) const {
    mesh.send({type, flags, 0, path->route(), id, position, std::move(body)});
  }
  FairQueue& queue() const { return mesh.queue_of(path->route()); }
};

}  // namespace shortpipe::tunnel
