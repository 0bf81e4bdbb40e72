#include "relay/quic/connection.hpp"

#include <ngtcp2/ngtcp2_crypto_gnutls.h>

#include <cstring>

#include "relay/quic/convert.hpp"
#include "tunnel/limits.hpp"

namespace shortpipe::relay::quic {
namespace {

using Fault = SecureLane::Fault;

constexpr std::string_view kProtocol = "shortpipe";
// Frames under way at once. The peer is allowed more in batches, as each raise takes room in a packet.
constexpr size_t kStreams = 65'536;
constexpr size_t kStreamBatch = 1024;
// An idle lane must keep its place in any NAT, and show that UDP still gets through.
constexpr Duration kKeepAlive = 1s;
// For a lane that no segment watches. The segment finds every other stall sooner.
constexpr Duration kIdleLimit = 30s;
// Most paths take the first, which ends the search. The others are common among tunnels and PPPoE.
constexpr std::array<uint16_t, 7> kMtus{1500, 1280, 1400, 1420, 1450, 1480, 1492};

size_t header_size_of(const os::UdpPath& path) { return path.remote.address.is_v4() ? 28 : 48; }

ngtcp2_transport_params transport_parameters() {
  ngtcp2_transport_params parameters;
  ngtcp2_transport_params_default(&parameters);
  parameters.initial_max_streams_uni = kStreams;
  parameters.initial_max_stream_data_uni = 2 * tunnel::kMaxFrameBody;
  parameters.initial_max_data = Inbox::kMostUnfinished.count;
  parameters.max_datagram_frame_size = os::UdpWriter::kLargest;
  parameters.max_idle_timeout = to_library(kIdleLimit);
  parameters.max_ack_delay = to_library(10ms);
  parameters.active_connection_id_limit = 4;
  return parameters;
}

}  // namespace

Connection::Connection(Shared& shared, Port& port, PortUser& user, const os::UdpPath& path,
                       const Caller* caller, crypto::TlsSession::KeyCheck is_welcome)
    : controller(shared.now, header_size_of(path)),
      inbox(shared.memory),
      port_(port),
      user_(user),
      token_secret_(shared.identity.token_secret()),
      tls_(shared.identity, Transport::kQuic,
           caller != nullptr ? crypto::TlsSession::Role::kServer : crypto::TlsSession::Role::kClient,
           std::move(is_welcome)) {
  std::array<uint16_t, kMtus.size()> sizes = kMtus;
  for (uint16_t& size : sizes) size -= header_size_of(path);
  ngtcp2_settings settings;
  ngtcp2_settings_default(&settings);
  settings.initial_ts = to_library(clock_now());
  settings.initial_rtt = to_library(100ms);
  settings.cc_algo = NGTCP2_CC_ALGO_BBR;  // which installs the controller
  settings.rand_ctx.native_handle = &controller;
  settings.ack_thresh = 8;
  settings.max_tx_udp_payload_size = sizes.front();
  settings.pmtud_probes = sizes.data();
  settings.pmtud_probeslen = sizes.size();

  const bool dials = caller == nullptr;
  const ngtcp2_callbacks table = callbacks(dials);
  ngtcp2_transport_params parameters = transport_parameters();
  LibraryPath way(path);
  ngtcp2_cid own;
  int result = make_id(own, parameters.stateless_reset_token);
  if (result == 0 && dials) {
    const ngtcp2_cid peer = random_id();
    result = ngtcp2_conn_client_new(&connection_, &peer, &own, way.get(), NGTCP2_PROTO_VER_V1, &table,
                                    &settings, &parameters, nullptr, this);
  } else if (result == 0) {
    const ngtcp2_pkt_hd& header = caller->header;
    settings.token = header.token;
    settings.tokenlen = header.tokenlen;
    settings.token_type = NGTCP2_TOKEN_TYPE_RETRY;
    parameters.original_dcid = caller->first_id;
    parameters.retry_scid = header.dcid;
    parameters.original_dcid_present = parameters.retry_scid_present =
        parameters.stateless_reset_token_present = 1;
    port.enter(id_of(header.dcid.data), user);
    result = ngtcp2_conn_server_new(&connection_, &header.scid, &own, way.get(), header.version, &table,
                                    &settings, &parameters, nullptr, this);
  }
  if (result != 0) {
    port.leave(user);
    throw std::bad_alloc();
  }
  ngtcp2_conn_set_keep_alive_timeout(connection_, to_library(kKeepAlive));
  ngtcp2_ccerr_default(&farewell_);
  start_tls(dials);
}

Connection::~Connection() {
  ngtcp2_conn_del(connection_);
  port_.leave(user_);
}

void Connection::start_tls(bool dials) {
  gnutls_session_t session = tls_.get();
  dials ? ngtcp2_crypto_gnutls_configure_client_session(session)
        : ngtcp2_crypto_gnutls_configure_server_session(session);
  gnutls_session_set_ptr(session, &reference_);
  std::vector<uint8_t> name(kProtocol.begin(), kProtocol.end());
  const gnutls_datum_t protocol{name.data(), kProtocol.size()};
  gnutls_alpn_set_protocols(session, &protocol, 1, GNUTLS_ALPN_MANDATORY);
  ngtcp2_conn_set_tls_native_handle(connection_, session);
}

ngtcp2_callbacks Connection::callbacks(bool dials) {
  return {.client_initial = dials ? ngtcp2_crypto_client_initial_cb : nullptr,
          .recv_client_initial = dials ? nullptr : ngtcp2_crypto_recv_client_initial_cb,
          .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
          .encrypt = ngtcp2_crypto_encrypt_cb,
          .decrypt = ngtcp2_crypto_decrypt_cb,
          .hp_mask = ngtcp2_crypto_hp_mask_cb,
          .recv_stream_data =
              [](ngtcp2_conn* connection, uint32_t flags, int64_t stream, uint64_t, const uint8_t* bytes,
                 size_t size, void* self, void*) {
                of(self).inbox.add(stream, {bytes, size}, (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0);
                of(self).received_bytes += size;
                ngtcp2_conn_extend_max_offset(connection, size);
                return 0;
              },
          .stream_close =
              [](ngtcp2_conn*, uint32_t flags, int64_t stream, uint64_t, void* self, void*) {
                of(self).on_stream_closed(stream);
                // No node resets a stream, and its frame would be lost without a break.
                return (flags & NGTCP2_STREAM_CLOSE_FLAG_APP_ERROR_CODE_SET) != 0
                           ? NGTCP2_ERR_CALLBACK_FAILURE
                           : 0;
              },
          .recv_retry = ngtcp2_crypto_recv_retry_cb,
          .rand = [](uint8_t* bytes, size_t size,
                     const ngtcp2_rand_ctx*) { gnutls_rnd(GNUTLS_RND_NONCE, bytes, size); },
          .get_new_connection_id = [](ngtcp2_conn*, ngtcp2_cid* id, uint8_t* token, size_t,
                                      void* self) { return of(self).make_id(*id, token); },
          .remove_connection_id =
              [](ngtcp2_conn*, const ngtcp2_cid* id, void* self) {
                of(self).port_.leave(id_of(id->data));
                return 0;
              },
          .update_key = ngtcp2_crypto_update_key_cb,
          .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
          .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
          .recv_datagram =
              [](ngtcp2_conn*, uint32_t, const uint8_t* bytes, size_t size, void* self) {
                // Any other datagram has a header that is longer than this.
                if (tunnel::ReturnQueue::Stamp stamp = 0; size == sizeof stamp) {
                  std::memcpy(&stamp, bytes, size);
                  of(self).controller.on_stamp(clock_now(), ntohl(stamp));
                  return 0;
                }
                of(self).datagrams.push({bytes, size});
                of(self).received_bytes += size;
                return 0;
              },
          .get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
          .version_negotiation = ngtcp2_crypto_version_negotiation_cb};
}

int Connection::make_id(ngtcp2_cid& id, uint8_t* reset_token) {
  id = random_id();
  port_.enter(id_of(id.data), user_);
  const int result = ngtcp2_crypto_generate_stateless_reset_token(reset_token, token_secret_.data(),
                                                                  token_secret_.size(), &id);
  return result == 0 ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

void Connection::on_stream_closed(int64_t stream) {
  if (ngtcp2_conn_is_local_stream(connection_, stream) != 0) return outbox.on_stream_closed(stream);
  if (++closed_streams_ == kStreamBatch)
    ngtcp2_conn_extend_max_streams_uni(connection_, std::exchange(closed_streams_, 0));
}

std::pair<Fault, std::string> Connection::explain(int error) {
  const Fault fault =
      ngtcp2_conn_get_handshake_completed(connection_) != 0 ? Fault::kClosed : Fault::kBadHandshake;
  if (error == NGTCP2_ERR_DRAINING) {
    const bool refused =
        ngtcp2_conn_get_ccerr(connection_)->error_code == (NGTCP2_CRYPTO_ERROR | GNUTLS_A_BAD_CERTIFICATE);
    return {fault, refused ? crypto::TlsSession::kOwnKeyRefused : "it closed the connection"};
  }
  if (error == NGTCP2_ERR_CRYPTO) {
    ngtcp2_ccerr_set_tls_alert(&farewell_, ngtcp2_conn_get_tls_alert(connection_), nullptr, 0);
    return tls_.refused_key() ? std::pair(Fault::kUnknownKey, crypto::TlsSession::kWrongKey)
                              : std::pair(fault, "the TLS handshake failed");
  }
  ngtcp2_ccerr_set_liberr(&farewell_, error, nullptr, 0);
  return {fault, error == NGTCP2_ERR_IDLE_CLOSE ? "the peer fell silent" : ngtcp2_strerror(error)};
}

ngtcp2_ssize Connection::write_farewell(ngtcp2_path* path, Space space) {
  return ngtcp2_conn_write_connection_close(connection_, path, nullptr, space.data(), SizeGuard::kSafeSize,
                                            &farewell_, to_library(clock_now()));
}

}  // namespace shortpipe::relay::quic
