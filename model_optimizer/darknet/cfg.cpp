#include "model_optimizer/darknet/cfg.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::darknet {
namespace {

constexpr std::size_t max_sections = 100'000;
constexpr int max_keys = 1000;

std::string usual_spelling(std::string type) {
  static constexpr std::pair<std::string_view, std::string_view> spellings[] = {
      {"network", "net"}, {"convolutional", "conv"}, {"conn", "connected"},          {"max", "maxpool"},
      {"avg", "avgpool"}, {"soft", "softmax"},       {"local_avg", "local_avgpool"}, {"reorg_old", "reorg"}};
  for (const auto& [other, usual] : spellings) {
    if (type == other) return std::string(usual);
  }
  return type;
}

}  // namespace

std::vector<Section> parse_cfg(std::string_view text) {
  std::vector<Section> sections;
  int keys = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(text.substr(0, std::min(end, text.substr(0, end).find_first_of("#;"))));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    if (line.empty()) continue;
    if (line.front() == '[' && line.back() == ']') {
      if (sections.size() == max_sections) fail("the file is past the limit of {} sections", max_sections);
      sections.push_back({usual_spelling(lower_case(trimmed(line.substr(1, line.size() - 2))))});
      keys = 0;
      continue;
    }
    const std::size_t sign = line.find('=');
    if (sign == std::string_view::npos || sections.empty()) {
      fail("line {}: '{}' is neither a [section] nor a key=value in one", number, line.substr(0, 80));
    }
    if (++keys > max_keys) fail("line {}: the section is past the limit of {} keys", number, max_keys);
    // Darknet takes the first of a key's values.
    const std::string key = lower_case(trimmed(line.substr(0, sign)));
    Settings& settings = sections.back().settings;
    if (!settings.has(key)) settings.add(key, std::string(trimmed(line.substr(sign + 1))));
  }
  if (sections.size() < 2 || sections.front().type != "net") fail("a cfg must have a [net] section, and then layers");
  return sections;
}

}  // namespace tercet::darknet
