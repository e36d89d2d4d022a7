#include "model_optimizer/common/region_layers.hpp"

#include "model_optimizer/common/elementwise.hpp"
#include "tercet/plugin/regions.hpp"

namespace tercet {

std::vector<Value> propose_regions(const LayerBuilder& build, Value scores, Value offsets, Value image_info,
                                   const Attributes& attributes) {
  const Value first = build.slice(build.reshape(image_info, {-1}), 0, 0, 3);
  const Node& node = build.node(ops::Proposal, {scores, offsets, first}, attributes);
  return {node.output(0), build.unsqueeze(node.output(1), {1})};
}

Value pool_regions(const LayerBuilder& build, Value x, Value regions, const Ints& size, double scale) {
  return build(ops::ROIPooling, {x, build.flatten(regions, 1)}, {{"output_size", size}, {"spatial_scale", scale}});
}

Value pool_regions_by_position(const LayerBuilder& build, Value x, Value regions, std::int64_t channels,
                               std::int64_t side, double scale) {
  return build(ops::PSROIPooling, {x, build.flatten(regions, 1)},
               {{"output_dim", channels}, {"group_size", side}, {"spatial_scale", scale}});
}

Value grid_places(const LayerBuilder& build, Value x, std::int64_t row_axis) {
  const auto along = [&](std::int64_t axis, const Reals& which) {
    return build.multiply(build.convert(build.positions(x, axis), f32), real_list(build, which));
  };
  return build.add(along(row_axis + 1, {1, 0}), along(row_axis, {0, 1}));
}

}  // namespace tercet
