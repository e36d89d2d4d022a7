#include "core/ir/translations.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/slicing.hpp"

namespace tercet::ir {
namespace {

/// The IR has one number for each entry of the bounds.
std::uint64_t read_mask(LayerReader& layer, std::string_view name, std::int64_t count) {
  Ints marks = layer.get(name, Ints{});
  marks.resize(count);
  std::uint64_t mask = 0;
  for (std::int64_t entry = 0; entry < count; ++entry) mask |= std::uint64_t{marks[entry] != 0} << entry;
  return mask;
}

}  // namespace

Values strided_slice(LayerReader& layer) {
  const Dim length = layer.input(1).rank() == 1 ? layer.input(1).shape()[0] : Dim();
  if (length.value_or(INT64_MAX) > std::int64_t{max_slice_entries}) {
    throw Unsupported("the bounds must be short lists of known length");
  }
  const std::int64_t count = length.value();
  const SliceMasks masks{read_mask(layer, "begin_mask", count), read_mask(layer, "end_mask", count),
                         read_mask(layer, "new_axis_mask", count), read_mask(layer, "shrink_axis_mask", count),
                         read_mask(layer, "ellipsis_mask", count)};
  const Ints strides = layer.inputs.size() > 3 ? layer.constant_integers(3, "the strides") : Ints(count, 1);
  if (std::ssize(strides) != count) fail("there are {} strides for {} bounds", strides.size(), count);
  return {tercet::strided_slice(layer.build, layer.input(0), layer.input(1), layer.input(2), strides, masks)};
}

}  // namespace tercet::ir
