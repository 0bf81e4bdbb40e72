#include "lab/iperf.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <cmath>
#include <cstdio>

#include "os/child.hpp"
#include "os/file.hpp"

namespace shortpipe::lab {
namespace {

// iperf3 takes several exchanges to start, each of which may back off on a lossy path.
constexpr Duration kLongestSilence = 30s;
constexpr Duration kInterval = 250ms;

os::Child start_in(const os::NetNamespace& host, os::Arguments arguments, const os::Fd& output) {
  const os::NetNamespace::Visit visit(host);
  return os::Child(std::move(arguments), output);
}

std::optional<std::string> read_line(const os::Fd& pipe, std::string& unread) {
  pollfd readable{pipe.get(), POLLIN};
  while (unread.find('\n') == std::string::npos) {
    if (poll(&readable, 1, kLongestSilence / 1ms) <= 0 || !os::read_some(pipe, unread)) return std::nullopt;
  }
  std::string line = unread.substr(0, unread.find('\n'));
  unread.erase(0, line.size() + 1);
  return line;
}

}  // namespace

// The receiver's text is read as it comes, since iperf3's JSON appears only after a closing exchange
// that a congested path can hold up for minutes.
Transfer run_iperf(const os::NetNamespace& sender, const os::NetNamespace& receiver,
                   const std::string& receiver_address, Duration duration,
                   const IntervalHandler& on_interval) {
  const os::Pipe output = os::make_pipe();
  const os::Child server = start_in(receiver,
                                    {"iperf3", "--server", "--one-off", "--forceflush", "--format", "k",
                                     "--interval", std::to_string(to_seconds(kInterval))},
                                    output.writer);
  std::optional<os::Child> client;
  Transfer transfer;
  std::string unread;
  while (const std::optional<std::string> line = read_line(output.reader, unread)) {
    if (line->starts_with("iperf3: ")) return {transfer.intervals, *line};
    if (line->starts_with("Server listening")) {
      client.emplace(start_in(sender,
                              {"iperf3", "--client", receiver_address, "--zerocopy", "--interval", "0",
                               "--time", std::to_string((duration + kLongestSilence) / 1s)},
                              output.writer));
    } else if (const std::optional<Interval> interval = parse_interval(*line)) {
      transfer.intervals.push_back(*interval);
      on_interval(*interval);
      if (interval->end + kInterval / 2 > duration) return transfer;
    }
  }
  transfer.error = fmt::format("iperf3 was silent for {}", to_string(kLongestSilence));
  return transfer;
}

std::optional<Interval> parse_interval(const std::string& line) {
  double start = 0;
  double end = 0;
  double kilobits = 0;
  const bool is_total = line.ends_with("receiver") || line.ends_with("sender");
  if (is_total || std::sscanf(line.c_str(), "[%*d] %lf-%lf sec %*f %*s %lf", &start, &end, &kilobits) != 3) {
    return std::nullopt;
  }
  return Interval{std::lround(start * 1e3) * 1ms, std::lround(end * 1e3) * 1ms, {kilobits * 1e3}};
}

Rate mean_goodput(const std::vector<Interval>& intervals, Duration from) {
  Bytes received;
  Duration time{};
  for (const Interval& interval : intervals) {
    const Duration counted = std::max(interval.end - std::max(interval.start, from), Duration{});
    received = received + interval.goodput * counted;
    time += counted;
  }
  return time > 0s ? received / time : Rate{};
}

}  // namespace shortpipe::lab
