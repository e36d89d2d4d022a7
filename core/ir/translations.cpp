#include "core/ir/translations.hpp"

#include <charconv>
#include <map>

#include "tercet/plugin/text.hpp"

namespace tercet::ir {
namespace {

/// 0 for anything but "opset" and a number.
std::int64_t opset_number(std::string_view version) {
  constexpr std::string_view prefix = "opset";
  std::int64_t number = 0;
  if (!version.starts_with(prefix)) return 0;
  return std::from_chars(version.begin() + prefix.size(), version.end(), number).ptr == version.end() ? number : 0;
}

/// By type in lower case, then by first opset.
using Table = std::map<std::string, std::map<std::int64_t, std::function<Values(LayerReader&)>>>;

Table make_table() {
  Table table;
  for (const Op* op : all_ops()) {
    table[lower_case(op->name)][opset_number(op->version)] = [op](LayerReader& layer) { return layer.add(*op); };
  }
  for (const std::span<const Translation> list :
       {variant_translations(), composite_translations(), control_flow_translations(), recurrent_translations()}) {
    for (const Translation& translation : list) {
      table[lower_case(translation.type)][translation.since] = [translation](LayerReader& layer) {
        return translation.translate != nullptr ? translation.translate(layer) : layer.add(*find_op(translation.type));
      };
    }
  }
  return table;
}

}  // namespace

std::function<Values(LayerReader&)> find_translation(std::string_view type, std::string_view version) {
  static const Table table = make_table();
  const std::int64_t opset = opset_number(lower_case(trimmed(version)));
  const auto versions = table.find(lower_case(type));
  if (versions == table.end() || opset > newest_opset) return {};
  const auto later = versions->second.upper_bound(opset);
  return later == versions->second.begin() ? nullptr : std::prev(later)->second;
}

}  // namespace tercet::ir
