#pragma once

#include <memory>

#include "tunnel/flow/path.hpp"
#include "tunnel/mesh/mesh.hpp"

namespace shortpipe::tunnel {

// One Path for each route that this edge's flows use.
class PathTable {
 public:
  PathTable(const Context& context, Mesh& mesh) : context_(context), mesh_(mesh) {}

  std::shared_ptr<Path> get(const Route& route) {
    std::shared_ptr<Path>& path = paths_[route];
    if (!path) path = std::make_shared<Path>(route, state_of(route), context_.now);
    return path;
  }

  void update() {
    std::erase_if(paths_, [](const auto& entry) { return entry.second.use_count() == 1; });
    for (const auto& [route, path] : paths_) path->update(state_of(route), context_.now);
  }

 private:
  RouteState state_of(const Route& route) const {
    return mesh_.topology().follow(mesh_.router().self(), route);
  }

  const Context& context_;
  Mesh& mesh_;
  std::map<Route, std::shared_ptr<Path>> paths_;
};

}  // namespace shortpipe::tunnel
