#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace shortpipe::cli {
namespace {

void add_parameter(CLI::App& parser, const Command::Parameter& parameter) {
  const auto& [name, value, help, traits] = parameter;
  CLI::Option* added = nullptr;
  if (parameter.is_flag()) {
    added = parser.add_flag(name, *std::get<bool*>(value), help);
  } else if (parameter.is_list()) {
    added = parser.add_option(name, *std::get<std::vector<std::string>*>(value), help);
  } else {
    added = parser.add_option(name, *std::get<std::string*>(value), help);
  }
  added->required(traits.required);
  if (!traits.environment.empty()) added->envname(traits.environment);
  if (!traits.choices.empty()) added->transform(CLI::IsMember(traits.choices, CLI::ignore_case));
}

void refuse_unknown_command(std::string_view typed, const std::vector<Command>& commands) {
  std::vector<std::string_view> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  if (typed.starts_with('-') || std::ranges::count(names, typed) > 0) return;
  throw InputError(fmt::format("unknown command {}{}\nRun with --help for more information.", quote(typed),
                               suggest(typed, names)));
}

int dispatch(int argc, char** argv) {
  CLI::App app(std::string(kProgramSummary) + '.', "shortpipe");
  app.set_version_flag("--version", "shortpipe " SHORTPIPE_VERSION);
  app.require_subcommand(0, 1);
  // A stray argument is repeated in the message, and may be a private key.
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name(), command.summary());
    parser.footer("Example:\n  " + command.example());
    for (const Command::Parameter& parameter : command.parameters()) add_parameter(parser, parameter);
  }

  if (argc > 1) refuse_unknown_command(argv[1], commands);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name())) return command.run();
  }
  fmt::print(stderr, "{}", app.help());
  return kExitBadInput;
}

}  // namespace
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
