#include "tools/doctor/mends.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace shortpipe::tools {

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./=:").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char letter : printable(text)) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

std::string set_sysctls(const std::vector<std::string>& settings) {
  std::string command = R"(printf '%s\n')";
  for (const std::string& setting : settings) command += ' ' + shell_word(setting);
  return command + " | tee -a /etc/sysctl.d/90-shortpipe.conf | sysctl -p -";
}

// At boot, it exists only if the module is loaded first.
std::string set_conntrack_sysctl(const std::string& setting) {
  return "echo nf_conntrack >>/etc/modules-load.d/shortpipe.conf\n" + set_sysctls({setting});
}

std::string on_one_line(std::string mend) {
  for (size_t at = mend.find('\n'); at != std::string::npos; at = mend.find('\n', at))
    mend.replace(at, 1, "; ");
  return mend;
}

}  // namespace shortpipe::tools
