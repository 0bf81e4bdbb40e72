#pragma once

#include "relay/edge/socket_leg.hpp"

// The legs that a far edge dials.
namespace shortpipe::relay {

// From the client's own address, and its port if that is free. With no client, from this host's address.
std::unique_ptr<tunnel::Leg> dial_server(Loop& loop, const std::optional<Endpoint>& client,
                                         const Endpoint& server, uint8_t dscp);

// As an exit. The host refuses it if the address is one of its own.
std::unique_ptr<tunnel::Leg> dial_internet(Loop& loop, const Endpoint& server, uint8_t dscp);

std::unique_ptr<tunnel::Leg> dial_forward_target(Loop& loop, const HostPort& target);

// A leg that has already failed with this errno.
std::unique_ptr<tunnel::Leg> fail_to_dial(Loop& loop, int error);

}  // namespace shortpipe::relay
