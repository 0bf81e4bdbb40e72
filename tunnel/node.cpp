#include "tunnel/node.hpp"

namespace shortpipe::tunnel {

Node::Node(Settings settings, Host& host, Time now)
    : context_{std::move(settings), now},
      addresses_(context_.settings),
      mesh_(context_),
      flows_(context_, addresses_, mesh_, host),
      gateway_(context_, addresses_, mesh_, flows_, host),
      next_tick_(now + kTick) {}

void Node::reconfigure(Settings settings, Directory directory) {
  context_.settings = std::move(settings);
  context_.memory.set_limit(context_.settings.memory);
  addresses_ = AddressPlan(context_.settings);
  mesh_.reconfigure(std::move(directory));
  flows_.abort_misplaced();
}

bool Node::receive(Segment& from, Frame frame) {
  const bool known = frame.type >= FrameType::kOpen && frame.type <= FrameType::kMove;
  if (frame.hop + 1U == frame.route.size() && !known) return frame.has(kOptional);
  const bool valid = mesh_.receive(from, std::move(frame), arrived_);
  take_arrivals();
  return valid;
}

bool Node::receive_datagram(Segment& from, ByteView datagram) {
  const bool valid = mesh_.receive_datagram(from, datagram, arrived_);
  take_arrivals();
  return valid;
}

void Node::take_arrivals() {
  for (Frame& frame : arrived_) {
    frame.type == FrameType::kPacket ? gateway_.from_chain(frame) : flows_.receive(std::move(frame));
  }
  arrived_.clear();
}

void Node::advance() {
  if (context_.now >= next_tick_) {
    next_tick_ = context_.now + kTick;
    mesh_.tick(arrived_);
    take_arrivals();
    flows_.tick();
  }
  mesh_.announce_changes();
  flows_.service();
  mesh_.transmit(served_);
  for (const FlowId& flow : served_) flows_.wake(flow);
  served_.clear();
}

}  // namespace shortpipe::tunnel
