#pragma once

#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace shortpipe::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;

inline constexpr const char* kProgramSummary =
    "Fills long, lossy paths by relaying TCP over a chain of short segments";

// One subcommand's arguments and action. The parser, the man page and shell completion are all made from
// this, and CLI11, which is slow to compile, stays in one file.
class Command {
 public:
  struct Traits {
    bool required = false;
    std::string environment;           // the variable that stands in for the argument
    std::vector<std::string> choices;  // empty: any text
  };

  struct Parameter {
    std::string name;
    std::variant<bool*, std::string*, std::vector<std::string>*> value;
    std::string help;
    Traits traits;

    bool is_positional() const { return !name.starts_with('-'); }
    bool is_flag() const { return std::holds_alternative<bool*>(value); }
    bool is_list() const { return std::holds_alternative<std::vector<std::string>*>(value); }
  };

  explicit Command(std::string name) : name_(std::move(name)) {}

  // `example` is a whole command line.
  void describe(const std::string& summary, const std::string& example);
  // A name without dashes is positional. The values must live as long as the action.
  void option(const std::string& name, std::string& value, const std::string& help, const Traits& traits);
  void option(const std::string& name, std::string& value, const std::string& help);
  void list(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  // The action returns the exit code. An InputError exits with 2, any other exception with 1.
  void action(std::function<int()> run);

  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }
  const std::string& example() const { return example_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  int run() const { return action_(); }

 private:
  std::string name_;
  std::string summary_;
  std::string example_;
  std::vector<Parameter> parameters_;
  std::function<int()> action_;
};

// One for each file in commands/, in the order of their names.
std::vector<Command> all_commands();

}  // namespace shortpipe::cli
