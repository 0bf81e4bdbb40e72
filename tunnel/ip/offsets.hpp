#pragma once

#include <cstddef>
#include <cstdint>

// Where the fields lie in virtio_net_hdr, which is little-endian, and in the IP, TCP and UDP headers.
namespace shortpipe::tunnel {

inline constexpr size_t kOffloadFlags = 0, kOffloadKind = 1, kOffloadHeadersSize = 2, kOffloadPieceSize = 4,
                        kOffloadTransportStart = 6, kOffloadChecksumPlace = 8;
inline constexpr uint8_t kUnfinishedChecksum = 1;                           // an offload flag
inline constexpr uint8_t kTcp4Pieces = 1, kTcp6Pieces = 4, kUdpPieces = 5;  // offload kinds

inline constexpr size_t kIpv4Length = 2, kIpv4Id = 4, kIpv4Fragment = 6, kIpv4Checksum = 10,
                        kIpv4Addresses = 12, kIpv4HeaderSize = 20;
inline constexpr size_t kIpv6Length = 4, kIpv6Next = 6, kIpv6Addresses = 8, kIpv6HeaderSize = 40;

inline constexpr size_t kTcpSequence = 4, kTcpAcknowledged = 8, kTcpDataOffset = 12, kTcpFlags = 13,
                        kTcpWindow = 14, kTcpChecksum = 16, kTcpUrgent = 18, kTcpHeaderSize = 20;
inline constexpr uint8_t kTcpFin = 0x01, kTcpSyn = 0x02, kTcpReset = 0x04, kTcpPush = 0x08, kTcpAck = 0x10,
                         kTcpEcnEcho = 0x40, kTcpWindowReduced = 0x80;

inline constexpr size_t kUdpLength = 4, kUdpChecksum = 6, kUdpHeaderSize = 8;

}  // namespace shortpipe::tunnel
