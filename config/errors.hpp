#pragma once

#include <compare>
#include <set>
#include <string>
#include <utility>

namespace shortpipe::config {

struct Place {
  int line = 1;
  int column = 1;
  auto operator<=>(const Place&) const = default;
};

// Gathers a file's errors, so that one run shows them all, in the file's order.
class Errors {
 public:
  explicit Errors(std::string file_name) : file_name_(std::move(file_name)) {}

  void add(Place place, std::string message);                // stops at the limit of errors
  [[noreturn]] void stop(Place place, std::string message);  // for a fault that hides whatever follows
  void throw_if_any() const;

 private:
  std::string report() const;

  std::string file_name_;
  std::set<std::pair<Place, std::string>> found_;  // a set, since aliases lead to one fault many times
};

}  // namespace shortpipe::config
