#include "cli/command.hpp"

namespace shortpipe::cli {

void Command::describe(const std::string& summary, const std::string& example) {
  summary_ = summary;
  example_ = example;
}

void Command::option(const std::string& name, std::string& value, const std::string& help,
                     const Traits& traits) {
  parameters_.push_back({name, &value, help, traits});
}

void Command::option(const std::string& name, std::string& value, const std::string& help) {
  option(name, value, help, {});
}

void Command::list(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  parameters_.push_back({name, &values, help});
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  parameters_.push_back({name, &value, help});
}

void Command::action(std::function<int()> run) { action_ = std::move(run); }

#define COMMAND(name) void define_##name(Command& command);
#include "commands.inc"
#undef COMMAND

std::vector<Command> all_commands() {
  std::vector<Command> commands;
#define COMMAND(name) define_##name(commands.emplace_back(#name));
#include "commands.inc"
#undef COMMAND
  return commands;
}

}  // namespace shortpipe::cli
