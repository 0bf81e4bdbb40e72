#pragma once

#include "relay/edge/socket_leg.hpp"

// The legs that a far edge dials.
namespace shortpipe::relay {

// From the client's own address, and its port if that is free. With no client, from this host's address.
std::unique_ptr<tunnel::Leg> dial_server(Loop& loop, const std::optional<Endpoint>& client,
                                         const Endpoint& server);

std::unique_ptr<tunnel::Leg> dial_forward_target(Loop& loop, const HostPort& target);

}  // namespace shortpipe::relay
