#include <fmt/format.h>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/importer.hpp"

namespace tercet {

void UnsupportedLayers::add(std::string layer, std::string op, std::string reason) {
  spend(Resource::bytes, layer.size() + op.size() + reason.size());
  entries_.push_back({std::move(layer), std::move(op), std::move(reason)});
}

void UnsupportedLayers::check(std::string_view subject) const {
  if (entries_.empty()) return;
  std::string list;
  for (const Entry& entry : entries_) {
    list += fmt::format("\n  {}: {}", describe_layer(entry.layer, entry.op),
                        entry.reason.empty() ? "this op is not supported" : entry.reason);
  }
  fail("{} ({}):{}", subject, entries_.size(), list);
}

}  // namespace tercet
