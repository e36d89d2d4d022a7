#include "tools/common/labels.hpp"

#include <fmt/format.h>

#include "tercet/error.hpp"
#include "tercet/files.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

constexpr std::size_t max_labels_size = std::size_t{64} << 20U;

bool is_utf8_text(const std::string& text) {
  try {
    return std::filesystem::path(text).u32string().find(U'\0') == std::u32string::npos;
  } catch (const std::filesystem::filesystem_error&) {
    return false;
  }
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  const Tensor file = map_file(path);
  if (file.size() > max_labels_size) throw Error(path.string() + ": the labels are past the limit of 64 MiB");
  std::string_view text = as_text(file);
  if (constexpr std::string_view mark = "\xef\xbb\xbf"; text.starts_with(mark)) text.remove_prefix(mark.size());
  std::vector<std::string> lines = split(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), '\n');
  for (std::size_t index = 0; index < lines.size(); ++index) {
    if (!is_utf8_text(lines[index])) {
      throw Error(fmt::format("{}: line {} is not UTF-8 text; save the labels as UTF-8", path.string(), index + 1));
    }
    lines[index] = replace_all(trimmed(lines[index]), "\t", " ");
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  if (lines.empty()) throw Error(path.string() + ": the file has no labels");
  return lines;
}

}  // namespace tercet::apps
