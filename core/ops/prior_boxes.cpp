#include <algorithm>
#include <cmath>

#include "core/ops/boxes.hpp"
#include "core/ops/common.hpp"

namespace tercet {
namespace {

constexpr std::size_t max_list_length = 256;
constexpr std::size_t max_anchors = 65'536;

/// One of the boxes of every cell, in pixels.
struct Anchor {
  double width, height;
  /// From the centre of the cell.
  double x = 0, y = 0;
  bool is_clipped = false;
};

/// Where the cells are, in pixels.
struct Grid {
  double step_x, step_y, offset;
};

const Reals& positive_list(const Attributes& attributes, std::string_view name) {
  const Reals& list = attributes.reals(name);
  if (list.size() > max_list_length) fail("{} is past the limit of {} entries", name, max_list_length);
  if (!std::ranges::all_of(list, [](double entry) { return entry > 0; })) fail("{} must be positive", name);
  return list;
}

bool nearly_equal(double a, double b) { return std::abs(a - b) < 1e-6; }

/// 1 and then the other ratios, each once.
Reals aspect_ratios(const Attributes& attributes) {
  Reals ratios{1};
  for (const double ratio : positive_list(attributes, "aspect_ratio")) {
    if (std::ranges::any_of(ratios, [&](double known) { return nearly_equal(known, ratio); })) continue;
    ratios.push_back(ratio);
    if (attributes.flag("flip")) ratios.push_back(1 / ratio);
  }
  return ratios;
}

Anchor with_ratio(double size, double ratio) { return {size * std::sqrt(ratio), size / std::sqrt(ratio)}; }

/// Each fixed size is tiled `density` times along both axes of the cell, at whole pixels.
std::vector<Anchor> dense_anchors(const Attributes& attributes) {
  const Reals& sizes = positive_list(attributes, "fixed_size");
  const Reals& densities = positive_list(attributes, "density");
  if (densities.size() != sizes.size()) fail("fixed_size and density differ in length");
  Reals ratios = positive_list(attributes, "fixed_ratio");
  if (ratios.empty()) ratios = aspect_ratios(attributes);

  std::vector<Anchor> anchors;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const double density = std::floor(densities[i]);
    if (static_cast<double>(anchors.size()) + density * density * static_cast<double>(ratios.size()) > max_anchors) {
      fail("a cell is past the limit of {} boxes", max_anchors);
    }
    const double shift = std::floor(sizes[i] / density);
    const double first = shift / 2 - std::floor(sizes[i] / 2);
    for (const double ratio : ratios) {
      const Anchor size = with_ratio(sizes[i], ratio);
      for (int row = 0; row < density; ++row) {
        for (int column = 0; column < density; ++column) {
          anchors.push_back({size.width, size.height, first + column * shift, first + row * shift, true});
        }
      }
    }
  }
  return anchors;
}

/// Without `scale_all_sizes`, as in MXNet, sizes are shares of the image's height, and only the first has ratios.
std::vector<Anchor> prior_anchors(const Attributes& attributes, double image_height) {
  const bool scales_all = attributes.flag("scale_all_sizes");
  const double unit = scales_all ? 1 : image_height;
  const Reals& smallest = positive_list(attributes, "min_size");
  const Reals& largest = positive_list(attributes, "max_size");
  if (largest.size() > smallest.size()) fail("max_size is longer than min_size");
  const Reals ratios = aspect_ratios(attributes);

  std::vector<Anchor> anchors = dense_anchors(attributes);
  for (std::size_t i = 0; i < smallest.size(); ++i) {
    anchors.push_back(with_ratio(smallest[i] * unit, 1));
    const std::int64_t after_square = std::ssize(anchors);
    if (scales_all || i + 1 == smallest.size()) {
      for (const double ratio : std::span(ratios).subspan(1)) {
        anchors.push_back(with_ratio(smallest[scales_all ? i : 0] * unit, ratio));
      }
    }
    if (i >= largest.size() || !scales_all) continue;
    anchors.insert(attributes.flag("min_max_aspect_ratios_order") ? anchors.begin() + after_square : anchors.end(),
                   with_ratio(std::sqrt(smallest[i] * largest[i]), 1));
  }
  return anchors;
}

std::vector<Anchor> clustered_anchors(const Attributes& attributes) {
  const Reals& widths = positive_list(attributes, "width");
  const Reals& heights = positive_list(attributes, "height");
  if (widths.size() != heights.size()) fail("width and height differ in length");
  std::vector<Anchor> anchors(widths.size());
  for (std::size_t i = 0; i < anchors.size(); ++i) anchors[i] = {widths[i], heights[i]};
  return anchors;
}

Outputs priors_rule(const Operands& operands, const std::vector<Anchor>& anchors) {
  const std::vector<Dim> cells = integer_list(operands[0], "the size of the feature map");
  if (cells.size() != 2 || integer_list(operands[1], "the size of the image").size() != 2) {
    fail("each input must hold a height and a width");
  }
  check_limits(cells);
  const std::size_t variances = operands.attributes.reals("variance").size();
  if (variances > 1 && variances != 4) fail("variance has {} entries, but takes 1 or 4", variances);
  return {{f32, {2, element_count(cells) * std::ssize(anchors) * 4}}};
}

/// The image's size over the number of cells, along height (0) or width (1).
double even_step(const KernelCall& call, std::size_t axis) {
  return to_reals(call.inputs[1])[axis] / to_reals(call.inputs[0])[axis];
}

void write_priors(const KernelCall& call, const std::vector<Anchor>& anchors, const Grid& grid) {
  const Ints cells = to_integers(call.inputs[0]);
  const Reals image = to_reals(call.inputs[1]);
  const bool clips = call.attributes.flag("clip");
  const std::span<float> output = call.outputs[0].data<float>();
  float* next = output.data();
  for (std::int64_t row = 0; row < cells[0]; ++row) {
    for (std::int64_t column = 0; column < cells[1]; ++column) {
      for (const Anchor& anchor : anchors) {
        const double x = (static_cast<double>(column) + grid.offset) * grid.step_x + anchor.x;
        const double y = (static_cast<double>(row) + grid.offset) * grid.step_y + anchor.y;
        Box box{static_cast<float>((x - anchor.width / 2) / image[1]),
                static_cast<float>((y - anchor.height / 2) / image[0]),
                static_cast<float>((x + anchor.width / 2) / image[1]),
                static_cast<float>((y + anchor.height / 2) / image[0])};
        if (clips || anchor.is_clipped) box = box.clipped();
        for (const float side : {box.left, box.top, box.right, box.bottom}) *next++ = side;
      }
    }
  }
  const Reals& variances = call.attributes.reals("variance");
  for (std::size_t i = 0; i < output.size() / 2; ++i) {
    next[i] = variances.empty() ? 0.1F : static_cast<float>(variances[i % variances.size()]);
  }
}

void prior_box(const KernelCall& call) {
  const double image_height = to_reals(call.inputs[1])[0];
  double step = call.attributes.real("step");
  if (!call.attributes.flag("scale_all_sizes")) step = step == -1 ? even_step(call, 0) : step * image_height;
  write_priors(
      call, prior_anchors(call.attributes, image_height),
      step == 0 ? Grid{even_step(call, 1), even_step(call, 0), 0.5} : Grid{step, step, call.attributes.real("offset")});
}

void prior_box_clustered(const KernelCall& call) {
  const auto step = [&](std::string_view name) {
    return call.attributes.real(call.attributes.real(name) != 0 ? name : "step");
  };
  Grid grid{step("step_w"), step("step_h"), call.attributes.real("offset")};
  if (grid.step_x == 0 && grid.step_y == 0) grid = {even_step(call, 1), even_step(call, 0), grid.offset};
  write_priors(call, clustered_anchors(call.attributes), grid);
}

}  // namespace

const Op ops::PriorBox({
    .name = "PriorBox",
    .version = "opset8",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{"min_size", Reals{}},
                   {"max_size", Reals{}},
                   {"aspect_ratio", Reals{}},
                   {"density", Reals{}},
                   {"fixed_ratio", Reals{}},
                   {"fixed_size", Reals{}},
                   {"clip", false},
                   {"flip", false},
                   {"step", 0.0},
                   {"offset", 0.0},
                   {"variance", Reals{}},
                   {"scale_all_sizes", true},
                   {"min_max_aspect_ratios_order", true}},
    .shape_inputs = {0},
    .rule = [](const Operands& operands) { return priors_rule(operands, prior_anchors(operands.attributes, 1)); },
    .kernel = prior_box,
});

const Op ops::PriorBoxClustered({
    .name = "PriorBoxClustered",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{"width", Reals{}},
                   {"height", Reals{}},
                   {"clip", true},
                   {"step", 0.0},
                   {"step_w", 0.0},
                   {"step_h", 0.0},
                   {"offset", 0.0},
                   {"variance", Reals{}}},
    .shape_inputs = {0},
    .rule = [](const Operands& operands) { return priors_rule(operands, clustered_anchors(operands.attributes)); },
    .kernel = prior_box_clustered,
});

}  // namespace tercet
