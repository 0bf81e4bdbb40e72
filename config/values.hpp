#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/network.hpp"

// The network file's single values. Each parser throws an InputError that says what to write instead.
namespace shortpipe::config {

inline constexpr std::string_view kModeNames[] = {"split", "tunnel", "reject"};    // in the order of Mode
inline constexpr std::string_view kOpeningNames[] = {"confirmed", "early"};        // and of Opening
inline constexpr std::string_view kPathsNames[] = {"best", "bond", "duplicate"};   // and of Paths
inline constexpr std::string_view kWhenDownNames[] = {"direct", "block"};          // and of WhenDown
inline constexpr std::string_view kWhenUnreachableNames[] = {"refuse", "direct"};  // and of WhenUnreachable
inline constexpr std::string_view kEndToEndNames[] = {"preferred", "required", "off"};  // and of EndToEnd

std::string parse_name(std::string_view text);
std::optional<bool> as_bool(std::string_view text);
bool parse_bool(std::string_view text);
unsigned parse_count(std::string_view text, unsigned least, unsigned most);
std::string parse_algorithm(std::string_view text);
Transport parse_transport(std::string_view text);
Fec parse_fec(std::string_view text);
Mode parse_mode(std::string_view text);
Opening parse_opening(std::string_view text);
Paths parse_paths(std::string_view text);
EndToEnd parse_end_to_end(std::string_view text);
WhenDown parse_when_down(std::string_view text);
WhenUnreachable parse_when_unreachable(std::string_view text);
uint32_t parse_table(std::string_view text);
std::string parse_interface(std::string_view text);

PortRange parse_port_range(std::string_view text);
std::vector<uint8_t> parse_protocol(std::string_view text);  // "icmp" stands for two numbers
std::string name_of_protocol(uint8_t number);
uint8_t parse_dscp(std::string_view text);

IpAddress parse_ip(std::string_view text);
Prefix parse_prefix(std::string_view text);  // with no host bits
Prefix parse_subnet(std::string_view text);  // nor a default route
// Without a `default_port`, the text must give one.
HostPort parse_host_port(std::string_view text, std::optional<uint16_t> default_port);
HttpProxy parse_proxy(std::string_view text);
Endpoint parse_listen(std::string_view text, std::optional<uint16_t> default_port);

}  // namespace shortpipe::config
