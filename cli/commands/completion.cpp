#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "cli/command.hpp"

namespace shortpipe::cli {
namespace {

using Words = std::vector<std::string>;

// Where this offers nothing, `-o default` offers file names.
constexpr const char* kBash = R"(# Made by `shortpipe completion bash`.
_shortpipe() {{
  local word=$2 previous=$3 offers
  # Bash cuts --option=value into three words.
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD == 1)); then
    offers='{} --help --version'
  else
    case "${{COMP_WORDS[1]}} $previous $word" in
{}      *) return ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}}
complete -o default -F _shortpipe shortpipe
)";

constexpr const char* kZsh = R"(#compdef shortpipe
# Made by `shortpipe completion zsh`.
if ((CURRENT == 2)); then
  local -a subcommands=({}
  )
  _describe command subcommands
  _arguments '--help[List the commands]' '--version[Print the version]'
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)";

std::string bash_cases(const Command& command) {
  const auto offer = [&](const std::string& start, const Words& words) {
    return fmt::format("      '{} {}*) offers='{}' ;;\n", command.name(), start, fmt::join(words, " "));
  };
  std::string cases;
  Words options{"--help"};
  Words operands;
  for (const Command::Parameter& parameter : command.parameters()) {
    const Words& choices = parameter.traits.choices;
    if (parameter.is_positional()) {
      operands.insert(operands.end(), choices.begin(), choices.end());
    } else {
      options.push_back(parameter.name);
      if (!choices.empty()) cases += offer(parameter.name + " '", choices);
    }
  }
  cases += offer("'*' -'", options);
  return operands.empty() ? cases : cases + offer("'", operands);
}

std::string bash_script(const std::vector<Command>& commands) {
  Words names;
  std::string cases;
  for (const Command& command : commands) {
    names.push_back(command.name());
    cases += bash_cases(command);
  }
  return fmt::format(fmt::runtime(kBash), fmt::join(names, " "), cases);
}

// A description for use inside single quotes.
std::string to_zsh(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '[' || c == ']' || c == ':' || c == '\\') escaped += '\\';
    escaped += c == '\'' ? "'\\''" : std::string(1, c);
  }
  return escaped;
}

std::string zsh_specification(const Command::Parameter& parameter) {
  const auto& [name, value, help, traits] = parameter;
  if (parameter.is_flag()) return fmt::format("{}[{}]", name, to_zsh(help));
  const std::string offers =
      traits.choices.empty() ? "_files" : fmt::format("({})", fmt::join(traits.choices, " "));
  if (!parameter.is_positional()) return fmt::format("{}=[{}]:value:{}", name, to_zsh(help), offers);
  return fmt::format("{}:{}:{}", parameter.is_list() ? "*" : "", name, offers);
}

std::string zsh_script(const std::vector<Command>& commands) {
  std::string summaries;
  std::string cases;
  for (const Command& command : commands) {
    summaries += fmt::format("\n    '{}:{}'", command.name(), to_zsh(command.summary()));
    cases += fmt::format("  {})\n    _arguments '--help[List the arguments]'", command.name());
    for (const Command::Parameter& parameter : command.parameters())
      cases += fmt::format(" \\\n      '{}'", zsh_specification(parameter));
    cases += " ;;\n";
  }
  return fmt::format(fmt::runtime(kZsh), summaries, cases);
}

}  // namespace

void define_completion(Command& command) {
  const auto shell = std::make_shared<std::string>();
  command.describe("Print a script with which a shell completes these commands", "shortpipe completion bash");
  command.option("SHELL", *shell, "The shell", {.required = true, .choices = {"bash", "zsh"}});
  command.action([shell] {
    fmt::print("{}", *shell == "bash" ? bash_script(all_commands()) : zsh_script(all_commands()));
    return 0;
  });
}

}  // namespace shortpipe::cli
