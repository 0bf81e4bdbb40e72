#include "config/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/limits.hpp"

namespace shortpipe::config {
namespace {

constexpr size_t kMaxHostLength = 253;
constexpr size_t kMaxAlgorithmLength = 15;  // the kernel's TCP_CA_NAME_MAX, less the terminator
constexpr IpAddress kEveryAddress{Family::kIpv6};

struct Named {
  std::string_view name;
  uint8_t number;
};

constexpr Named kProtocols[] = {{"tcp", 6},  {"udp", 17},  {"icmp", 1},  {"icmpv6", 58},
                                {"igmp", 2}, {"ipip", 4},  {"gre", 47},  {"esp", 50},
                                {"ah", 51},  {"ospf", 89}, {"sctp", 132}};

constexpr Named kDscps[] = {{"be", 0},    {"default", 0}, {"le", 1},    {"va", 44},   {"ef", 46},
                            {"cs0", 0},   {"cs1", 8},     {"cs2", 16},  {"cs3", 24},  {"cs4", 32},
                            {"cs5", 40},  {"cs6", 48},    {"cs7", 56},  {"af11", 10}, {"af12", 12},
                            {"af13", 14}, {"af21", 18},   {"af22", 20}, {"af23", 22}, {"af31", 26},
                            {"af32", 28}, {"af33", 30},   {"af41", 34}, {"af42", 36}, {"af43", 38}};

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw InputError(fmt::format("{} {}", quote(text), why));
}

bool is_word(std::string_view text, size_t most) {
  return !text.empty() && text.size() <= most && std::isalnum(static_cast<unsigned char>(text[0])) != 0 &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

std::optional<unsigned> as_integer(std::string_view text, unsigned least, unsigned most, int base = 10) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end() || number < least || number > most) return std::nullopt;
  return number;
}

size_t parse_choice(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, lower_case(text));
  if (found == names.end()) refuse(text, "is unknown" + suggest(text, {names.begin(), names.end()}));
  return found - names.begin();
}

uint8_t parse_named_number(std::string_view text, std::span<const Named> table, unsigned most) {
  const std::string lower = lower_case(text);
  const bool hex = lower.starts_with("0x");
  if (const auto number = as_integer(text.substr(hex ? 2 : 0), 0, most, hex ? 16 : 10)) return *number;
  std::vector<std::string_view> names;
  for (const auto& [name, number] : table) {
    if (name == lower) return number;
    names.push_back(name);
  }
  refuse(text,
         fmt::format("is neither a known name nor a number from 0 to {}{}", most, suggest(text, names)));
}

uint16_t parse_port(std::string_view text) {
  const auto port = as_integer(trimmed(text), 1, UINT16_MAX);
  if (!port) refuse(text, "is not a port from 1 to 65535");
  return *port;
}

bool is_unspecified(const IpAddress& address) { return address == IpAddress{address.family}; }

// The host is not checked, and may be empty.
HostPort split_host_port(std::string_view text, std::optional<uint16_t> default_port) {
  if (text.find('/') != std::string_view::npos)
    refuse(text, "is not HOST:PORT; leave out any scheme or /length");
  std::string_view host = text;
  std::optional<std::string_view> port;
  const size_t colon = text.rfind(':');
  if (IpAddress::parse(text)) {
    if (colon != std::string_view::npos && IpAddress::parse(text.substr(0, colon)) &&
        is_digits(text.substr(colon + 1))) {
      refuse(text, "may end in a port or not; put the IPv6 address in brackets, as in \"[fd00::1]:7443\"");
    }
  } else if (colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!IpAddress::parse(host)) refuse(text, "has no IPv6 address in its brackets");
  } else if (port && host.find(':') != std::string_view::npos) {
    refuse(text, "is not HOST:PORT; put an IPv6 address in brackets, as in \"[fd00::1]:7443\"");
  }
  if (!port && !default_port) refuse(text, "has no port; write HOST:PORT");
  return {std::string(host), port ? parse_port(*port) : *default_port};
}

}  // namespace

std::string parse_name(std::string_view text) {
  if (!is_word(text, kMaxNameLength)) {
    refuse(text,
           fmt::format("is not a valid name; use up to {} of a-z, A-Z, 0-9, '-', '_' and '.', and start "
                       "with a letter or digit",
                       kMaxNameLength));
  }
  return std::string(text);
}

std::optional<bool> as_bool(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

bool parse_bool(std::string_view text) {
  const auto truth = as_bool(text);
  if (!truth) refuse(text, "is neither true nor false");
  return *truth;
}

unsigned parse_count(std::string_view text, unsigned least, unsigned most) {
  const auto count = as_integer(text, least, most);
  if (!count) refuse(text, fmt::format("is not a whole number from {} to {}", least, most));
  return *count;
}

std::string parse_algorithm(std::string_view text) {
  if (!is_word(text, kMaxAlgorithmLength) || is_digits(text)) {
    refuse(text, "is not the name of an algorithm; write auto, or one such as bbr or cubic");
  }
  return lower_case(text);
}

Transport parse_transport(std::string_view text) {
  return static_cast<Transport>(parse_choice(text, kTransportNames));
}

Fec parse_fec(std::string_view text) {
  if (as_bool(text) == false) return {};
  if (lower_case(text) == "auto") return {.automatic = true};
  if (const size_t plus = text.find('+'); plus != std::string_view::npos) {
    const auto originals = as_integer(trimmed(text.substr(0, plus)), 1, Fec::kMost);
    const auto repairs = as_integer(trimmed(text.substr(plus + 1)), 1, Fec::kMost);
    if (originals && repairs) return {*originals, *repairs};
  }
  refuse(text, fmt::format("is not off, auto, or originals and repairs such as 10+3, each from 1 to {}",
                           Fec::kMost));
}

Mode parse_mode(std::string_view text) {
  // `direct` is nearest to `reject`, and whoever took that advice would cut the traffic off.
  if (std::ranges::count(kModeNames, lower_case(text)) == 0 &&
      suggest(text, {std::begin(kModeNames), std::end(kModeNames)}).find("'reject'") != std::string::npos)
    refuse(text, "is unknown; expected one of: split, tunnel, reject");
  return static_cast<Mode>(parse_choice(text, kModeNames));
}

EndToEnd parse_end_to_end(std::string_view text) {
  // Tools that read and write YAML turn `off` into `false`.
  if (const std::optional<bool> is_on = as_bool(text)) {
    if (*is_on) refuse(text, "could mean two things; write `required` or `preferred`");
    return EndToEnd::kOff;
  }
  return static_cast<EndToEnd>(parse_choice(text, kEndToEndNames));
}

Opening parse_opening(std::string_view text) {
  return static_cast<Opening>(parse_choice(text, kOpeningNames));
}

Paths parse_paths(std::string_view text) { return static_cast<Paths>(parse_choice(text, kPathsNames)); }

WhenUnreachable parse_when_unreachable(std::string_view text) {
  return static_cast<WhenUnreachable>(parse_choice(text, kWhenUnreachableNames));
}

uint32_t parse_table(std::string_view text) {
  const std::optional<unsigned> table = as_integer(text, 1, UINT32_MAX, 10);
  if (!table)
    refuse(text, "is not the number of a routing table; write one that the host does not use, such as 100");
  // The kernel's default, main and local tables, and an edge's own.
  if ((*table >= 253 && *table <= 255) || (*table >= 7443 && *table <= 7445))
    refuse(text, "is a table that routes this host's traffic; choose another, such as 100");
  return *table;
}

WhenDown parse_when_down(std::string_view text) {
  return static_cast<WhenDown>(parse_choice(text, kWhenDownNames));
}

std::string parse_interface(std::string_view text) {
  constexpr size_t kLongest = 15;
  if (!is_word(text, kLongest)) refuse(text, "is not the name of a network interface, such as eth1");
  return std::string(text);
}

PortRange parse_port_range(std::string_view text) {
  const size_t dash = text.find('-', 1);
  const uint16_t first = parse_port(text.substr(0, dash));
  const uint16_t last = dash == std::string_view::npos ? first : parse_port(text.substr(dash + 1));
  if (last < first) refuse(text, fmt::format("runs backwards; write {}-{}", last, first));
  return {first, last};
}

std::vector<uint8_t> parse_protocol(std::string_view text) {
  if (lower_case(text) == "icmp") return {1, 58};
  return {parse_named_number(text, kProtocols, UINT8_MAX)};
}

std::string name_of_protocol(uint8_t number) {
  for (const auto& [name, value] : kProtocols) {
    if (value == number) return std::string(name);
  }
  return fmt::format("protocol {}", number);
}

uint8_t parse_dscp(std::string_view text) { return parse_named_number(text, kDscps, 63); }

IpAddress parse_ip(std::string_view text) {
  const auto prefix = Prefix::parse(text);
  if (!prefix) refuse(text, "is not an IP address");
  const IpAddress& ip = prefix->address;
  if (prefix->length != ip.bits()) refuse(text, fmt::format("is not one address; write {}", to_string(ip)));
  for (const char* special :
       {"0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/4", "255.255.255.255", "::/127", "ff00::/8"}) {
    if (Prefix::parse(special)->contains(ip)) refuse(text, "is not an address that other hosts can reach");
  }
  return ip;
}

Prefix parse_prefix(std::string_view text) {
  const auto prefix = Prefix::parse(text);
  if (!prefix) refuse(text, "is not an address or a prefix such as 10.1.0.0/24");
  if (prefix->network() != *prefix) {
    refuse(text, fmt::format("has host bits set; write {} for the network, or {} for the one host",
                             to_string(prefix->network()), to_string(prefix->address)));
  }
  return *prefix;
}

Prefix parse_subnet(std::string_view text) {
  const Prefix subnet = parse_prefix(text);
  if (subnet.length == 0) refuse(text, "is a default route; list the prefixes that are behind the node");
  return subnet;
}

HostPort parse_host_port(std::string_view text, std::optional<uint16_t> default_port) {
  HostPort target = split_host_port(text, default_port);
  if (const auto address = IpAddress::parse(target.host)) {
    if (is_unspecified(*address)) refuse(text, "cannot be dialled; give the host's own name or address");
  } else if (!is_word(target.host, kMaxHostLength) || target.host.find("..") != std::string::npos ||
             target.host.find_first_not_of("0123456789.") == std::string::npos) {
    refuse(text, "has neither a host name nor an IP address; write HOST:PORT");
  }
  return target;
}

HttpProxy parse_proxy(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  const size_t start = text.find("://") == std::string_view::npos ? 0 : text.find("://") + 3;
  std::string_view rest = text.substr(start);
  const size_t at = rest.rfind('@');
  const std::string_view user = at == std::string_view::npos ? "" : rest.substr(0, at);
  // These two must not repeat the text.
  if (user.find(':') != std::string_view::npos) {
    throw InputError(
        "a password does not belong in the network file; write http://USER@HOST:PORT, and give that node "
        "SHORTPIPE_PROXY_PASSWORD or SHORTPIPE_PROXY_PASSWORD_FILE");
  }
  if (user.size() > kMaxHostLength || std::ranges::any_of(user, [](unsigned char letter) {
        return letter <= ' ' || letter > '~' || letter == '"' || letter == '\'';
      }))
    throw InputError("the user's name may have only printable ASCII, with no space or quote");
  if (start != 0 && lower_case(text.substr(0, start)) != kScheme)
    refuse(text, "is not an HTTP proxy; write http://HOST:PORT");
  if (at != std::string_view::npos) rest.remove_prefix(at + 1);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  return {parse_host_port(rest, start != 0 ? std::optional<uint16_t>(80) : std::nullopt), std::string(user)};
}

Endpoint parse_listen(std::string_view text, std::optional<uint16_t> default_port) {
  if (is_digits(text)) {
    refuse(text, fmt::format("has no address; write 127.0.0.1:{0} for this host alone, or \"[::]:{0}\" for "
                             "every address",
                             parse_port(text)));
  }
  const auto [host, port] = split_host_port(text, default_port);
  if (host.empty() || host == "*") return {kEveryAddress, port};
  const auto address = IpAddress::parse(lower_case(host) == "localhost" ? "127.0.0.1" : host);
  if (!address) refuse(text, "has no IP address; write one of the node's own, or \"[::]:PORT\" for all");
  return {*address, port};
}

}  // namespace shortpipe::config
