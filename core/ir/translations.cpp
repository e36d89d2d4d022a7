#include "core/ir/translations.hpp"

#include <charconv>
#include <map>

#include "tercet/plugin/integer_product.hpp"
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

/// By first opset.
using Versions = std::map<std::int64_t, std::function<Values(LayerReader&)>>;
/// By type in lower case.
using Table = std::map<std::string, Versions>;

Versions own_version(const Op& op) {
  return {{opset_number(op.version), [&op](LayerReader& layer) { return layer.add(op); }}};
}

Versions::mapped_type translation_at(const Versions& versions, std::int64_t opset) {
  const auto later = versions.upper_bound(opset);
  return later == versions.begin() || opset > newest_opset ? nullptr : std::prev(later)->second;
}

Table make_table() {
  Table table;
  for (const Op* op : all_ops()) table[lower_case(op->name)] = own_version(*op);
  // Devices rely on the checks of the pass that makes it.
  table[lower_case(ops::IntegerProduct.name)].clear();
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
  if (const auto found = table.find(lower_case(type)); found != table.end())
    return translation_at(found->second, opset);
  // An application may define an op after it has read its first model.
  const Op* const op = find_op(type);
  return op != nullptr ? translation_at(own_version(*op), opset) : nullptr;
}

}  // namespace tercet::ir
