#pragma once

#include <string>
#include <vector>

// Pieces of the shell commands that findings offer.
namespace shortpipe::tools {

// One word to a shell, whatever the text holds.
std::string shell_word(std::string_view text);

// Makes the settings, each NAME=VALUE, in this order: now, and at every boot.
std::string set_sysctls(const std::vector<std::string>& settings);
std::string set_conntrack_sysctl(const std::string& setting);

// A mend of several commands, for a log.
std::string on_one_line(std::string mend);

}  // namespace shortpipe::tools
