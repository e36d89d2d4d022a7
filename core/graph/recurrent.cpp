#include "tercet/plugin/recurrent.hpp"

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet {

Value full_lengths(const Builder& build, Value x) {
  return build(ops::Broadcast, {build.sizes(x, {1}), build.sizes(x, {0})});
}

Value zero_state(const Builder& build, Value x, std::int64_t directions, std::int64_t units) {
  const Value shape = build.concat({build.sizes(x, {0}), build.integers({directions, units})}, 0);
  return LayerBuilder(build).filled(shape, x.type(), 0);
}

Value reorder_gates(const Builder& build, Value weights, std::int64_t axis, std::string_view from,
                    std::string_view to) {
  if (from == to) return weights;
  const Dim size = weights.shape()[normalize_axis(axis, weights.rank())];
  if (!size.known() || size.value() % std::ssize(from) != 0) {
    fail("weights of shape {} do not divide into {} gates", to_string(weights.shape()), from.size());
  }
  const std::int64_t units = size.value() / std::ssize(from);
  std::vector<Value> blocks;
  for (const char gate : to) {
    const auto place = static_cast<std::int64_t>(from.find(gate));
    blocks.push_back(build.slice(weights, axis, place * units, (place + 1) * units));
  }
  return build.concat(std::move(blocks), axis);
}

}  // namespace tercet
