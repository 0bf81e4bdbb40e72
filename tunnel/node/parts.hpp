#pragma once

#include "tunnel/gateway/gateway.hpp"
#include "tunnel/node/configuration.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::tunnel {

struct Node::Parts {
  Parts(Configuration configuration, Host& host, Time now)
      : context{std::move(configuration.settings), now},
        addresses(std::move(configuration.addresses)),
        mesh(context, std::move(configuration.directory)),
        flows(context, addresses, rules, mesh, sites, sealing, host),
        gateway(context, addresses, rules, mesh, sites, sealing, flows, host),
        next_tick(now + kTick) {}

  Segment& segment(SegmentId id) { return mesh.segments().at(id); }
  void take_arrivals();

  Context context;
  AddressPlan addresses;
  Rules rules{context, addresses};
  Mesh mesh;
  Sites sites{context, addresses, mesh};
  Sealing sealing{context, mesh};
  FlowTable flows;
  Gateway gateway;
  Time next_tick;
  std::vector<Frame> arrived;
  std::vector<FlowId> served;
};

}  // namespace shortpipe::tunnel
