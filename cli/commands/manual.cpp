#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "cli/command.hpp"
#include "tools/control/socket.hpp"

namespace shortpipe::cli {
namespace {

constexpr const char* kPage = R"(.TH SHORTPIPE 1 "" "shortpipe {version}"
.nh
.ad l
.SH NAME
shortpipe \- split\-TCP relay for long, lossy paths
.SH SYNOPSIS
.B shortpipe
.I COMMAND
.RI [ ARGUMENT ...]
.br
.B shortpipe
.RI [ COMMAND ]
.B \-\-help
.br
.B shortpipe \-\-version
.SH DESCRIPTION
{summary}.
Each segment is encrypted, and has its own congestion control and buffers.
One YAML file describes the whole network.
Every node gets that file, and only its own private key.
.SH COMMANDS
{commands}.SH EXIT STATUS
0 on success, 2 for a bad file, key or argument, and 1 for any other failure.
.SH FILES
.TP
.IR /run/shortpipe/control.sock ", " /tmp/shortpipe\-UID/control.sock
The default control socket, for root and for other users.
If root runs no daemon, its commands ask that of the one user who does.
.TP
.IR /etc/shortpipe/network.yaml ", " /etc/shortpipe/node.key
The network file and the private key that the systemd service and the container image read.
.TP
.I /etc/default/shortpipe
The service's variables, among them this node's name.
.SH SEE ALSO
.BR iperf3 (1),
.BR tcp (7),
and the manual in
.IR /usr/share/doc/shortpipe .
)";

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + fresh.size()))
    text.replace(at, old.size(), fresh);
  return text;
}

std::string to_roff(const std::string& text) {
  const std::string escaped = replaced(replaced(replaced(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
  return escaped.starts_with('.') ? "\\&" + escaped : escaped;
}

// The parameter as it is typed, such as `--key-file FILE`.
std::string form_of(const Command::Parameter& parameter) {
  const auto& [name, value, help, traits] = parameter;
  std::string form = parameter.is_positional() ? "" : "\\fB" + to_roff(name) + "\\fR";
  if (parameter.is_flag()) return form;
  if (!form.empty()) form += "\\ ";
  if (!traits.choices.empty()) return form + to_roff(fmt::format("{}", fmt::join(traits.choices, "|")));
  std::string placeholder = name.substr(name.rfind('-') + 1);
  std::ranges::transform(placeholder, placeholder.begin(), [](unsigned char c) { return std::toupper(c); });
  return form + "\\fI" + placeholder + (parameter.is_list() ? "\\fR..." : "\\fR");
}

std::string entry_of(const Command::Parameter& parameter) {
  // The default socket depends on the user, and the page must not depend on who built it.
  const std::string help = replaced(parameter.help, tools::default_socket_path(), "see FILES");
  std::string entry = fmt::format(".TP\n{}\n{}.\n", form_of(parameter), to_roff(help));
  if (!parameter.traits.environment.empty())
    entry += fmt::format("Also read from\n.BR {} .\n", parameter.traits.environment);
  return entry;
}

std::string section_of(const Command& command) {
  std::string synopsis;
  std::string entries;
  for (const Command::Parameter& parameter : command.parameters()) {
    const bool optional = !parameter.traits.required && !parameter.is_list();
    synopsis += optional ? " [" + form_of(parameter) + "]" : " " + form_of(parameter);
    entries += entry_of(parameter);
  }
  return fmt::format(".SS {0}\n\\fBshortpipe {0}\\fR{1}\n.PP\n{2}.\nFor example:\n.B {4}\n{3}",
                     command.name(), synopsis, to_roff(command.summary()), entries,
                     to_roff(command.example()));
}

}  // namespace

void define_manual(Command& command) {
  command.describe("Print the man page, in roff", "shortpipe manual | man -l -");
  command.action([] {
    std::string sections;
    for (const Command& each : all_commands()) sections += section_of(each);
    fmt::print(fmt::runtime(kPage), fmt::arg("version", SHORTPIPE_VERSION),
               fmt::arg("summary", kProgramSummary), fmt::arg("commands", sections));
    return 0;
  });
}

}  // namespace shortpipe::cli
