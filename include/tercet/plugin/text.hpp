#pragma once

#include <string>
#include <string_view>
#include <vector>

// ASCII text handling that no locale changes.
namespace tercet {

std::string_view trimmed(std::string_view text);
/// The trimmed items between commas; none for blank text.
std::vector<std::string_view> split_list(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
/// Such as "'a', 'b'".
std::string quoted_list(const std::vector<std::string>& items);

}  // namespace tercet
