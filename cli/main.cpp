#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace shortpipe::cli {

#define COMMAND(name) void define_##name(Command& command);
#include "commands.inc"
#undef COMMAND

void Command::describe(const std::string& summary) { app_.description(summary); }

void Command::option(const std::string& name, std::string& value, const std::string& help,
                     const Traits& traits) {
  CLI::Option* added = app_.add_option(name, value, help)->required(traits.required);
  if (!traits.environment.empty()) added->envname(traits.environment);
  if (!traits.choices.empty()) added->transform(CLI::IsMember(traits.choices, CLI::ignore_case));
}

void Command::option(const std::string& name, std::string& value, const std::string& help) {
  option(name, value, help, {});
}

void Command::list(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  app_.add_option(name, values, help);
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_.add_flag(name, value, help);
}

void Command::action(std::function<int()> run) {
  app_.callback([&exit_code = exit_code_, run = std::move(run)] { exit_code = run(); });
}

static int dispatch(int argc, char** argv) {
  CLI::App app("Fills long, lossy paths by relaying TCP over a chain of short segments.", "shortpipe");
  app.set_version_flag("--version", "shortpipe " SHORTPIPE_VERSION);
  app.require_subcommand(0, 1);
  // A stray argument is repeated in the message, and may be a private key.
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  int exit_code = 0;
#define COMMAND(name)                                            \
  Command name##_command(*app.add_subcommand(#name), exit_code); \
  define_##name(name##_command);
#include "commands.inc"
#undef COMMAND

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kExitBadInput;
  }
  return exit_code;
}

}  // namespace shortpipe::cli

int main(int argc, char** argv) {
  try {
    return shortpipe::cli::dispatch(argc, argv);
  } catch (const shortpipe::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return shortpipe::cli::kExitBadInput;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shortpipe: %s\n", error.what());
    return shortpipe::cli::kExitFailure;
  }
}
