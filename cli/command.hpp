#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace shortpipe::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;

// One subcommand's arguments and action. It keeps CLI11, which is slow to compile, in one file.
class Command {
 public:
  struct Traits {
    bool required = false;
    std::string environment;           // the variable that stands in for the argument
    std::vector<std::string> choices;  // empty: any text
  };

  Command(CLI::App& app, int& exit_code) : app_(app), exit_code_(exit_code) {}

  void describe(const std::string& summary);
  // A name without dashes is positional. The values must live as long as the action.
  void option(const std::string& name, std::string& value, const std::string& help, const Traits& traits);
  void option(const std::string& name, std::string& value, const std::string& help);
  void list(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  // The action returns the exit code. An InputError exits with 2, any other exception with 1.
  void action(std::function<int()> run);

 private:
  CLI::App& app_;
  int& exit_code_;
};

}  // namespace shortpipe::cli
