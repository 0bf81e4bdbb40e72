#pragma once

#include "tools/control/path_names.hpp"
#include "tools/probe/evidence.hpp"

// The JSON behind `trace` and `speedtest`. Its fields are a public interface: add, never change.
namespace shortpipe::tools::probe {

struct TracedPath {
  struct Stop {
    std::string name;
    tunnel::SegmentId segment{};  // that leads here
    std::string label;            // of that segment
    bool metered = false;
    std::vector<Duration> round_trips;
    Reading reading;
    std::optional<std::string> failure;
    std::optional<uint64_t> file_digest;
  };

  std::vector<Stop> stops;  // this node is the first
  size_t reached = 0;       // so many of them, before a segment that is down
  PathUse use;
  bool in_bond = false;  // a new bonded flow would use it
};

struct TraceResult {
  std::string destination;
  bool of_bond = false;
  bool far_edge_bonds = true;        // or was not asked to
  std::vector<TracedPath> paths;     // one, unless it is of a bond
  std::optional<tunnel::Seal> seal;  // on the longest of those that are up
  std::optional<Attempt> attempt;    // if it is of an address
  tunnel::Ruling ruling;             // this node's, on that
};

struct SpeedtestResult {
  Duration run_length{};
  bool bonded = false;
  bool far_edge_bonds = true;      // or was not asked to
  std::vector<std::string> chain;  // the nodes of the first path
  std::vector<NamedPath> paths;    // one, unless it is bonded
  std::vector<Run> runs;           // one for each load of its plan
};

struct Progress {
  size_t run = 0;  // from 1
  size_t runs = 0;
  std::string from;
  std::string to;
  Rate goodput;
  bool done = false;
  bool bonded = false;
  std::optional<NamedPath> path;  // of a bond, while it is loaded alone
};

std::string describe_trace(const TraceResult& trace);
std::string describe_progress(const Progress& progress);
std::string describe_speedtest(const SpeedtestResult& result, const PathNames& names);
std::string describe_failure(const std::string& why);
std::string describe_bad_input(const std::string& why);

}  // namespace shortpipe::tools::probe
