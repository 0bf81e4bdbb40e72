#pragma once

#include "base/units.hpp"
#include "tunnel/ip/ip_packet.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::relay {

// A leg, as one process describes it to the next.
struct LegState {
  enum class Kind : uint8_t {
    kPlain,        // a socket and no more
    kClient,       // behind the TUN
    kServer,       // the same
    kToBeDialled,  // a forward's, whose target has not answered yet
    kSocksClient,  // a proxy's, which has had no answer yet
    kHttpClient,
  };

  Kind kind = Kind::kPlain;
  std::optional<uint32_t> socket;  // its place in the parcel
  std::optional<tunnel::Cause> failure;
  std::optional<Rate> expected;
  bool connected = false;
  bool settled = false;
  bool wrote_bulk = false;
  bool cut_short = false;

  bool admitted = false;  // a client's
  ByteView syn;
  Endpoint local;  // a server's
  Endpoint server;

  void fields(auto& io) {
    io(kind, socket, failure, expected, connected, settled, wrote_bulk, cut_short, admitted, syn, local,
       server);
  }
};

}  // namespace shortpipe::relay
