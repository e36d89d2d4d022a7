// The last layers of detectors.
#include "model_optimizer/common/region_layers.hpp"
#include "model_optimizer/darknet/layer.hpp"

namespace tercet::darknet {
namespace {

/// A head's input as [batch, rows, columns, anchors, entries], and what turns its entries into boxes.
class Cells {
 public:
  /// `anchors` holds widths and heights in turn.
  Cells(const Layer& layer, const Reals& anchors, std::int64_t entries)
      : build_(layer.build), anchors_(build_.reshape(real_list(build_, anchors), {-1, 2})), entries_(entries) {
    const Value x = layer.picture();
    const std::int64_t count = std::ssize(anchors) / 2;
    if (known_size(x, 1) != count * entries) {
      fail("the layer before it has {} filters, but {} anchors with {} classes need {}", known_size(x, 1), count,
           layer.settings.integer("classes", 20), count * entries);
    }
    raw = build_.reshape(build_.transpose(x, {0, 2, 3, 1}), {0, 0, 0, count, entries});
    grid_size = width_and_height(x);
  }

  Value width_and_height(Value picture) const { return build_.convert(build_.sizes(picture, {3, 2}), f32); }
  Value part(Value all, std::int64_t first, std::int64_t count, std::int64_t step = 1) const {
    return stride_over(build_, all, 4, first, count < 0 ? entries_ : first + count * step, step);
  }

  /// From places within the cells, which reach `stretch` times as far from the middle.
  Value centres(Value within, double stretch) const {
    const Value corners = build_.subtract(grid_places(build_, raw, 1), (stretch - 1) / 2);
    return build_.add(build_.multiply(within, build_.divide(stretch, grid_size)), build_.divide(corners, grid_size));
  }

  /// The anchors are in units of which the picture has `units`.
  Value sizes(Value factors, Value units) const { return build_.multiply(factors, build_.divide(anchors_, units)); }

  Value rows(Value centres, Value sizes, Value objectness, Value classes) const {
    const Value all = build_.concat({centres, sizes, objectness, build_.multiply(classes, objectness)}, 4);
    return build_.reshape(all, {-1, known_size(all, 4)});
  }

  Value raw;
  Value grid_size;

 private:
  const LayerBuilder& build_;
  Value anchors_;
  std::int64_t entries_;
};

Reals chosen_anchors(const Settings& settings) {
  const Reals all = settings.reals("anchors");
  const std::int64_t count = settings.count("num", 1);
  if (std::ssize(all) < 2 * count) fail("it has {} anchors, but num is {}", all.size() / 2, count);
  Reals chosen;
  for (const std::int64_t index : settings.integers("mask", axis_range(0, count))) {
    if (index < 0 || index >= count) fail("its mask names anchor {}, but num is {}", index, count);
    chosen.insert(chosen.end(), {all[2 * index], all[2 * index + 1]});
  }
  return chosen;
}

}  // namespace

Value yolo(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const Cells cells(layer, chosen_anchors(settings), 5 + settings.count("classes", 20));
  // With new_coords, the layer before has applied the sigmoid.
  const bool is_new = settings.flag("new_coords");
  const Value squashed = is_new ? cells.raw : build(ops::Sigmoid, {cells.raw});
  const Value size = cells.part(cells.raw, 2, 2);
  const Value factors = is_new ? build.multiply(build.multiply(size, size), 4.0) : build(ops::Exp, {size});
  return cells.rows(cells.centres(cells.part(squashed, 0, 2), settings.real("scale_x_y", 1)),
                    cells.sizes(factors, cells.width_and_height(inputs[1])), cells.part(squashed, 4, 1),
                    cells.part(squashed, 5, -1));
}

/// Each of the four coordinates is followed by its uncertainty, which lowers the scores.
Value gaussian_yolo(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  if (settings.text("yolo_point", "center") != "center") fail("a yolo_point other than center is not supported");
  const Cells cells(layer, chosen_anchors(settings), 9 + settings.count("classes", 20));
  const Value squashed = build(ops::Sigmoid, {cells.raw});
  const Value certainty = build.subtract(1.0, build.reduce(ops::ReduceMean, cells.part(squashed, 1, 4, 2), {4}, true));
  return cells.rows(cells.centres(cells.part(squashed, 0, 2, 2), settings.real("scale_x_y", 1)),
                    cells.sizes(build(ops::Exp, {cells.part(cells.raw, 4, 2, 2)}), cells.width_and_height(inputs[1])),
                    cells.part(squashed, 8, 1), build.multiply(cells.part(squashed, 9, -1), certainty));
}

Value region(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  if (settings.integer("coords", 4) != 4) fail("coords other than 4 are not supported");
  const Cells cells(layer, chosen_anchors(settings), 5 + settings.count("classes", 20));
  const Value classes = cells.part(cells.raw, 5, -1);
  return cells.rows(cells.centres(build(ops::Sigmoid, {cells.part(cells.raw, 0, 2)}), 1),
                    cells.sizes(build(ops::Exp, {cells.part(cells.raw, 2, 2)}), cells.grid_size),
                    build(ops::Sigmoid, {cells.part(cells.raw, 4, 1)}),
                    settings.flag("softmax") ? softmax_from(build, classes, 4) : build(ops::Sigmoid, {classes}));
}

Value detection(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const Value x = build.flatten(inputs[0], 1);
  if (!settings.flag("softmax")) return x;
  const std::int64_t cells = settings.count("side", 7) * settings.count("side", 7);
  const std::int64_t classes = settings.count("classes", 1);
  const std::int64_t end = (Dim(cells) * classes).value();
  const Value scores = softmax_from(build, build.reshape(build.slice(x, 1, 0, end), {0, cells, classes}), 2);
  return build.concat({build.flatten(scores, 1), build.slice(x, 1, end, INT64_MAX)}, 1);
}

}  // namespace tercet::darknet
