#include "model_optimizer/common/json_text.hpp"

#include <algorithm>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::size_t max_size = std::size_t{256} << 20U;
constexpr int max_depth = 200;
/// About what a parsed text takes for each of its bytes.
constexpr std::size_t parsed_bytes = 16;

/// The last place of the text in quotes, or the comment, that starts at `place`; else `place`.
std::size_t end_of_token(std::string_view text, std::size_t place) {
  const std::string_view rest = text.substr(place);
  if (rest.starts_with("//")) return std::min(text.find_first_of("\r\n", place), text.size());
  if (rest.starts_with("/*")) return std::min(text.find("*/", place + 2), text.size()) + 1;
  if (!rest.starts_with('"')) return place;
  for (++place; place < text.size() && text[place] != '"';) place += text[place] == '\\' ? 2 : 1;
  return place;
}

}  // namespace

void check_json_limits(std::string_view text) {
  if (text.size() > max_size) fail("the definition is past the limit of 256 MiB");
  spend(Resource::bytes, parsed_bytes * text.size());
  int depth = 0;
  for (std::size_t place = 0; place < text.size(); place = end_of_token(text, place) + 1) {
    if (text[place] == ']' || text[place] == '}') --depth;
    if ((text[place] == '[' || text[place] == '{') && ++depth > max_depth) {
      fail("the definition is nested past the limit of {} levels", max_depth);
    }
  }
}

}  // namespace tercet
