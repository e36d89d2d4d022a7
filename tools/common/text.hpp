#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/plugin/text.hpp"
#include "tercet/tensor.hpp"

// Text and numbers, the same in every locale.
namespace tercet::apps {

std::string_view as_text(const Tensor& bytes);
/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);
/// Always gives one more piece than there are separators.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// These throw unless all of the text is such a number. A real one is finite.
int parse_integer(std::string_view text, int min, int max);
double parse_real(std::string_view text);

/// With three decimals, or as many more as four significant digits need, and no unit.
std::string format_milliseconds(double milliseconds);
/// Such as "1,234,567".
std::string format_count(std::int64_t count);

}  // namespace tercet::apps
