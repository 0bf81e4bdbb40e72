#include "daemon/handover.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <system_error>

#include "base/text.hpp"
#include "tools/control/socket.hpp"

namespace shortpipe::daemon {
namespace {

// For each step of the new process. All traffic waits meanwhile.
constexpr Duration kPatienceOfOld = 5s;
// The old one may have gigabytes to write down.
constexpr Duration kPatienceOfNew = 30s;

// Sockets stay in the one where they were made.
uint64_t network_namespace() {
  struct stat status{};
  os::checked(stat("/proc/self/ns/net", &status), "look at this process's network namespace");
  return status.st_ino;
}

std::optional<std::string> objection_to(std::string_view request, const std::string& node) {
  std::istringstream words{std::string(request.substr(kTakeOverRequest.size()))};
  unsigned oldest = 0;
  unsigned newest = 0;
  uint64_t network = 0;
  std::string name;
  if (!(words >> oldest >> newest >> network >> name)) return "the request is malformed";
  if (oldest > tunnel::kParcelVersion || newest < tunnel::kParcelVersion)
    return fmt::format("it writes version {} of its state, and the new program reads {} to {}",
                       tunnel::kParcelVersion, oldest, newest);
  if (network != network_namespace()) return "it is in another network namespace";
  if (lower_case(name) != lower_case(node))
    return fmt::format("it is the node {}, not {}", node, printable(name));
  return std::nullopt;
}

// Returns whether that is the last.
bool take_answer(const std::optional<std::string>& line, Bequest& bequest) {
  if (line == "changing") {
    bequest.was_changing = true;
    return false;
  }
  if (line && line->starts_with("ready ")) bequest.successor = std::atoi(line->c_str() + line->find(' '));
  if (line && line->starts_with("failed ")) bequest.failure = printable(line->substr(line->find(' ') + 1));
  if (bequest.failure.empty()) bequest.failure = "the new process ended before it was ready";
  return true;
}

}  // namespace

void refuse_hand_over(const os::Fd& connection, std::string_view why) {
  try {
    os::UnixChannel(connection, 0s).send_line(fmt::format("refused {}", why));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it has gone, and needs no answer
  }
}

Bequest hand_over(const os::Fd& connection, std::string_view request, const std::string& node,
                  const std::function<void(tunnel::ParcelWriter&)>& describe) {
  if (const std::optional<std::string> objection = objection_to(request, node)) {
    refuse_hand_over(connection, *objection);
    return {.failure = "this daemon refused: " + *objection};
  }
  const os::UnixChannel channel(connection, kPatienceOfOld);
  Bequest bequest;
  try {
    os::MemoryFileWriter file("shortpipe-parcel");
    tunnel::ParcelWriter parcel([&](ByteView bytes) { file.append(bytes); });
    describe(parcel);
    parcel.enclose(file.finish().get());
    channel.send_line(fmt::format("parcel {} {}", tunnel::kParcelVersion, parcel.descriptors().size()));
    channel.send_descriptors(parcel.descriptors());
    while (!take_answer(channel.read_line(), bequest)) {
    }
  } catch (const std::exception& error) {
    bequest.failure = error.what();
    channel.stop_reading();
    while (!take_answer(channel.read_line(), bequest)) {
    }
  }
  return bequest;
}

std::unique_ptr<TakeOver> TakeOver::begin(const std::string& control_socket, const std::string& node) {
  os::Fd connection = tools::connect_if_running(control_socket);
  return connection ? std::make_unique<TakeOver>(std::move(connection), node) : nullptr;
}

TakeOver::TakeOver(os::Fd connection, const std::string& node)
    : connection_(std::move(connection)), channel_(connection_, kPatienceOfNew) {
  channel_.send_line(fmt::format("{}{} {} {} {}", kTakeOverRequest, tunnel::kOldestParcelVersion,
                                 tunnel::kParcelVersion, network_namespace(), node));
  const std::string answer = channel_.read_line().value_or("refused it gave no answer");
  std::istringstream words(answer);
  std::string verdict;
  unsigned version = 0;
  size_t count = 0;
  words >> verdict >> version >> count;
  if (verdict == "refused")
    throw std::runtime_error("the running daemon does not hand over: " +
                             printable(answer.substr(answer.find(' ') + 1)));
  if (verdict != "parcel" || count == 0)
    throw std::runtime_error("the running daemon is of a release that cannot hand over; restart it instead");
  try {
    std::vector<os::Fd> descriptors = channel_.read_descriptors(count);
    const ByteView bytes = parcel_.emplace(descriptors.back()).bytes();
    inheritance_ = {tunnel::records_in(bytes), std::move(descriptors),
                    [this] { channel_.send_line("changing"); }};
  } catch (const std::exception& error) {
    fail(error.what());
    throw;
  }
}

void TakeOver::commit() {
  try {
    channel_.send_line(fmt::format("ready {}", getpid()));
  } catch (const std::system_error&) {
    throw std::runtime_error("the running daemon had given up waiting for this process");
  }
}

void TakeOver::fail(std::string_view why) const noexcept {
  std::string line = fmt::format("failed {}", why);
  std::ranges::replace(line, '\n', ' ');
  try {
    channel_.send_line(line);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it has gone on already
  }
}

}  // namespace shortpipe::daemon
