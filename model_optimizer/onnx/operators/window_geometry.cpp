#include "model_optimizer/onnx/operators/window_geometry.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"

namespace tercet::onnx {

WindowGeometry::WindowGeometry(const Layer& layer, std::int64_t spatial_rank) {
  if (spatial_rank < 1 || spatial_rank > 3) {
    fail("1 to 3 spatial axes are supported, but the input has shape {}", to_string(layer.input(0).shape()));
  }
  strides = window_list(layer, "strides", spatial_rank, 1);
  dilations = window_list(layer, "dilations", spatial_rank, 1);
  const Ints pads = window_list(layer, "pads", 2 * spatial_rank, 0);
  pads_begin.assign(pads.begin(), pads.begin() + spatial_rank);
  pads_end.assign(pads.begin() + spatial_rank, pads.end());

  const std::string mode = layer.text("auto_pad", "NOTSET");
  if (mode != "NOTSET" && std::ranges::max(pads) > 0) fail("it has both pads and auto_pad {}", mode);
  auto_pad = mode == "SAME_UPPER" ? "same_upper" : mode == "SAME_LOWER" ? "same_lower" : "explicit";
}

Attributes WindowGeometry::undilated_attributes() const {
  return {{"strides", strides}, {"pads_begin", pads_begin}, {"pads_end", pads_end}, {"auto_pad", auto_pad}};
}

Attributes WindowGeometry::attributes() const {
  Attributes all = undilated_attributes();
  all.set("dilations", dilations);
  return all;
}

Ints window_list(const Layer& layer, std::string_view name, std::int64_t count, std::int64_t least) {
  Ints list = layer.integers(name, Ints{});
  if (list.empty()) list.assign(count, least);
  const auto is_valid = [&](std::int64_t value) { return value >= least && value <= INT32_MAX; };
  if (std::ssize(list) != count || !std::ranges::all_of(list, is_valid)) {
    fail("'{}' must be {} numbers from {} to {}, but is {}", name, count, least, INT32_MAX, to_string(list));
  }
  return list;
}

Value pad_spatially(const LayerBuilder& build, Value x, Value begin, Value end, double value) {
  const Value none = build.integers({0, 0});
  return build(ops::Pad,
               {x, build.concat({none, begin}, 0), build.concat({none, end}, 0), build.scalar(x.type(), value)},
               {{"pad_mode", "constant"}});
}

}  // namespace tercet::onnx
