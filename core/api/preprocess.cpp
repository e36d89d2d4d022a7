#include "tercet/preprocess.hpp"

#include <algorithm>
#include <cmath>

#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet {
namespace {

std::size_t find_input(const std::vector<Port>& inputs, const std::string& name) {
  const auto is_meant = [&](const Port& port) {
    return name.empty() ? inputs.size() == 1 || port.shape.size() == 4 : std::ranges::count(port.names, name) != 0;
  };
  if (std::ranges::count_if(inputs, is_meant) == 1) return std::ranges::find_if(inputs, is_meant) - inputs.begin();
  if (name.empty()) fail("the model has {} inputs, so the one to preprocess must be named", inputs.size());
  fail("there is no input '{}' to preprocess", name);
}

std::int64_t channel_axis(Layout layout) { return layout == Layout::nchw ? 1 : 3; }
std::int64_t height_axis(Layout layout) { return layout == Layout::nchw ? 2 : 1; }

Layout layout_of(const PartialShape& shape, const Preprocessing& steps) {
  if (shape.size() != 4) fail("it has the shape {}, but a picture needs rank 4", to_string(shape));
  if (steps.model_layout) return *steps.model_layout;
  for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
    if (shape[channel_axis(layout)] == 1 || shape[channel_axis(layout)] == 3) return layout;
  }
  fail("its shape {} does not tell where the channels are, so the model's layout must be given", to_string(shape));
}

void check_steps(const Preprocessing& steps) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!std::ranges::all_of(steps.mean, is_finite) || !std::ranges::all_of(steps.scale, is_finite)) {
    fail("the mean and the scale must be finite");
  }
  if (std::ranges::count(steps.scale, 0.0) != 0) fail("the scale divides, so it cannot be 0");
  if (steps.model_color != Color::rgb && steps.model_color != Color::bgr) fail("the model's color must be rgb or bgr");
  if (steps.resize == Resize::none && (steps.height.known() || steps.width.known() || steps.antialias)) {
    fail("a frame's size and antialiasing need a resize");
  }
  if (steps.height.value_or(1) < 1 || steps.width.value_or(1) < 1) fail("a frame's size must be at least 1");
  if (steps.color == Color::nv12 && steps.layout == Layout::nchw) fail("an NV12 frame has the layout nhwc");
}

/// Adds a frame's input, and the layers from there to what the model takes.
class Preprocessor {
 public:
  Preprocessor(Graph& graph, const Port& port, const Preprocessing& steps)
      : graph_(graph), build_(graph, {port.name() + "/preprocessing"}), port_(port), steps_(steps) {}

  Value run() {
    check_steps(steps_);
    const bool is_picture = steps_.layout || steps_.color || steps_.resize != Resize::none || steps_.mean.size() > 1 ||
                            steps_.scale.size() > 1;
    if (!is_picture) return to_model_type(normalize(add_input(port_.shape)));

    model_layout_ = layout_of(port_.shape, steps_);
    layout_ = steps_.color == Color::nv12 ? Layout::nhwc : steps_.layout.value_or(model_layout_);
    channels_ = port_.shape[channel_axis(model_layout_)];
    height_ = port_.shape[height_axis(model_layout_)];
    width_ = port_.shape[height_axis(model_layout_) + 1];
    if (steps_.color && channels_ != 1 && channels_ != 3) fail("a color needs a model with 1 or 3 channels");
    if (steps_.resize != Resize::none && (!height_.known() || !width_.known())) {
      fail("a resize needs the model's own size, but its shape is {}; reshape it first", to_string(port_.shape));
    }

    Value x = add_input(frame_shape());
    x = steps_.color == Color::nv12 ? from_nv12(x) : resize(x, x);
    x = pad(to_model_channels(x));
    if (layout_ != model_layout_)
      x = build_.transpose(x, layout_ == Layout::nhwc ? Ints{0, 3, 1, 2} : Ints{0, 2, 3, 1});
    // The channels are reversed last, where the first convolution can take that over.
    x = normalize(x);
    if (is_reversed()) x = build_.gather(x, build_.integers({2, 1, 0}), channel_axis(model_layout_));
    return to_model_type(x);
  }

 private:
  Value add_input(PartialShape shape) {
    return graph_.add_input(port_.names, {steps_.type.value_or(port_.type), std::move(shape)});
  }

  PartialShape frame_shape() const {
    const Dim height = steps_.resize == Resize::none ? height_ : steps_.height;
    const Dim width = steps_.resize == Resize::none ? width_ : steps_.width;
    if (steps_.color == Color::nv12) {
      if (height.value_or(0) % 2 != 0 || width.value_or(0) % 2 != 0) fail("an NV12 frame's size must be even");
      return {port_.shape[0], height * 3 / 2, width, 1};
    }
    const Dim channels = !steps_.color ? channels_ : steps_.color == Color::gray ? 1 : 3;
    if (layout_ == Layout::nchw) return {port_.shape[0], channels, height, width};
    return {port_.shape[0], height, width, channels};
  }

  bool is_reversed() const {
    if (channels_ != 3 || !steps_.color || steps_.color == Color::gray) return false;
    return (steps_.color == Color::bgr) != (steps_.model_color == Color::bgr);
  }

  Value floats(const std::vector<double>& values, const Shape& shape) const {
    return build_.constant(Tensor(f64, shape, values.data()).converted(f32));
  }

  Value per_channel(const std::vector<double>& values, Layout layout) const {
    Shape shape(values.size() == 1 ? 0 : 4, 1);
    if (values.size() > 1) shape[channel_axis(layout)] = std::ssize(values);
    return floats(values, shape);
  }

  Value interpolate(Value x, Value size, const Attributes& attributes) const {
    const Ints axes{height_axis(layout_), height_axis(layout_) + 1};
    return build_(ops::Interpolate, {build_.convert(x, f32), size, build_.integers(axes)}, attributes);
  }

  /// `like` has the frame's proportions.
  Value resize(Value x, Value like) {
    if (steps_.resize == Resize::none) return x;
    const Value target = build_.integers({height_.value(), width_.value()});
    if (!inner_size_ && steps_.resize == Resize::letterbox) {
      const Value size = build_.sizes(like, {height_axis(layout_), height_axis(layout_) + 1});
      const Value other_size = build_.sizes(like, {height_axis(layout_) + 1, height_axis(layout_)});
      // What each side would be, rounded, if the other one filled the model's input.
      const Value doubled = build_.multiply(size, build_.integers({2 * width_.value(), 2 * height_.value()}));
      const Value fitted = build_.divide(build_.add(doubled, other_size), build_.multiply(other_size, 2.0));
      inner_size_ = build_.apply(ops::Maximum, build_.apply(ops::Minimum, fitted, target), 1.0);
    }
    return interpolate(x, inner_size_ ? inner_size_ : target,
                       {{"mode", steps_.antialias ? "bilinear_pillow" : "linear_onnx"}});
  }

  Value pad(Value x) const {
    if (!inner_size_) return x;
    const Value room = build_.subtract(build_.integers({height_.value(), width_.value()}), inner_size_);
    const Value before = build_.divide(room, 2.0);
    const auto on_all_axes = [&](Value pads) {
      const Value one = build_.integers({0});
      return build_.concat(layout_ == Layout::nchw ? std::vector{one, one, pads} : std::vector{one, pads, one}, 0);
    };
    const Value padded =
        build_(ops::Pad,
               {x, on_all_axes(before), on_all_axes(build_.subtract(room, before)), build_.scalar(f32, steps_.padding)},
               {{"pad_mode", "constant"}});
    // The sizes are known again from here on, which the shape rules cannot see by themselves.
    const std::int64_t height = height_.value();
    const std::int64_t width = width_.value();
    return build_.reshape(padded, layout_ == Layout::nchw ? Ints{0, 0, height, width} : Ints{0, height, width, 0});
  }

  /// Each plane is resized before the colours are worked out, so that this is done for few pixels.
  Value from_nv12(Value frame) {
    const Value rows = build_.sizes(frame, {1});
    const Value luma_rows = build_.multiply(build_.divide(rows, 3.0), 2.0);
    const auto slice_rows = [&](Value start, Value stop) {
      return build_(ops::Slice, {frame, start, stop, build_.integers({1}), build_.integers({1})});
    };
    const Value full_luma = slice_rows(build_.integers({0}), luma_rows);
    // Naming the rows and columns makes a frame of any other size than NV12's an error.
    const Value half_size = build_.divide(build_.sizes(full_luma, {1, 2}), 2.0);
    Value chroma = build_.reshape_to(slice_rows(luma_rows, rows),
                                     build_.concat({build_.sizes(frame, {0}), half_size, build_.integers({2})}, 0));
    chroma = steps_.resize != Resize::none
                 ? resize(chroma, full_luma)
                 : interpolate(chroma, build_.sizes(full_luma, {1, 2}), {{"mode", "nearest"}});
    const Value luma = build_.convert(resize(full_luma, full_luma), f32);
    const Value yuv = build_.subtract(build_.concat({luma, chroma}, 3), floats({16, 128, 128}, {3}));
    const Value to_rgb = floats({1.164, 1.164, 1.164, 0, -0.391, 2.018, 1.596, -0.813, 0}, {3, 3});
    return build_.clamp(build_(ops::MatMul, {yuv, to_rgb}), 0.0, 255.0);
  }

  /// Gray is BT.601's luma.
  Value to_model_channels(Value x) const {
    if (!steps_.color || (steps_.color == Color::gray) == (channels_ == 1)) return x;
    if (channels_ == 3) return build_.concat({x, x, x}, channel_axis(layout_));
    std::vector<double> shares{0.299, 0.587, 0.114};
    if (steps_.color == Color::bgr) std::ranges::reverse(shares);
    const Value weighted = build_.multiply(build_.convert(x, f32), per_channel(shares, layout_));
    return build_.reduce(ops::ReduceSum, weighted, {channel_axis(layout_)}, true);
  }

  Value normalize(Value x) const {
    const auto apply = [&](const Op& op, std::vector<double> values, std::string_view what) {
      if (values.empty()) return;
      if (values.size() > 1 && !compatible(channels_, std::ssize(values))) {
        fail("the {} has {} values, but the model has {} channels", what, values.size(), channels_.value());
      }
      if (is_reversed()) std::ranges::reverse(values);
      x = build_.apply(op, build_.convert(x, f32), per_channel(values, model_layout_));
    };
    apply(ops::Subtract, steps_.mean, "mean");
    apply(ops::Divide, steps_.scale, "scale");
    return x;
  }

  Value to_model_type(Value x) const {
    if (is_float(x.type()) && is_integer(port_.type)) x = build_(ops::Round, {x}, {{"mode", "half_to_even"}});
    return build_.convert(x, port_.type);
  }

  Graph& graph_;
  LayerBuilder build_;
  const Port& port_;
  const Preprocessing& steps_;
  Layout model_layout_ = Layout::nchw;
  /// The frame's.
  Layout layout_ = Layout::nchw;
  /// The model's.
  Dim channels_, height_, width_;
  /// In a letterbox, the picture's height and width.
  Value inner_size_;
};

}  // namespace

Model preprocess(const Model& model, const Preprocessing& steps) {
  try {
    const std::size_t input = find_input(model.inputs(), steps.input);
    const Node* const replaced = model.graph().inputs()[input].value.node;
    passes::GraphCopy copy(model.graph());
    for (const Node* node : model.graph().nodes()) {
      if (node != replaced) {
        copy.copy(*node);
        continue;
      }
      try {
        copy.bind(node->output(), Preprocessor(copy.graph(), model.inputs()[input], steps).run());
      } catch (...) {
        rethrow_with_context("input '" + model.inputs()[input].name() + "'");
      }
    }
    return {copy.finish(), model.source()};
  } catch (...) {
    rethrow_with_context(model.source());
  }
}

}  // namespace tercet
