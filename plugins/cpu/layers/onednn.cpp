#include "plugins/cpu/layers/onednn.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "plugins/cpu/onednn/primitive.hpp"
#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/companion.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {
namespace {

using onednn::Kind;
using onednn::Primitive;
using onednn::Problem;

/// About what a primitive's generated code takes.
constexpr std::size_t primitive_bytes = 256 * 1024;

const onednn::Module& library() {
  static const auto* const module = static_cast<const onednn::Module*>(load_companion("onednn"));
  return *module;
}

/// A layer's weights, in each layout that oneDNN has asked for. Different sizes may want different ones.
class Weights {
 public:
  /// oneDNN multiplies bf16 in pairs. With an odd number of `channels` to a group, it would multiply a zero by the
  /// next group's first channel, and so spread its NaNs; such a layer stays in f32.
  Weights(Tensor source, std::optional<Index> swapped_axis, Index channels, const Compilation& compilation)
      : source_(std::move(source)),
        swapped_axis_(swapped_axis),
        bf16_(compilation.precision == Precision::bf16 && channels % 2 == 0),
        packer_(compilation.packer) {
    library();
  }

  Problem problem(Kind kind, const Planner& planner, Shape input, Shape output) const {
    return {kind, planner.threads(), std::move(input), std::move(output), bf16_, source_.shape(), swapped_axis_};
  }

  void* packed_for(const Primitive& primitive) {
    const std::scoped_lock lock(mutex_);
    const std::string name = primitive.weights_form();
    Tensor& form = forms_[name];
    if (!form) {
      form = packer_.pack(name, {source_}, u8, {primitive.weights_bytes()},
                          [&](const Tensor& to) { primitive.pack(source_.bytes().data(), to.bytes().data()); });
    }
    return form.bytes().data();
  }

 private:
  Tensor source_;
  std::optional<Index> swapped_axis_;
  bool bf16_;
  Packer packer_;
  std::mutex mutex_;
  std::map<std::string, Tensor> forms_;
};

void add_primitive(Planner& planner, std::string_view kernel, const std::shared_ptr<const Primitive>& primitive,
                   Address x, Address y, void* weights) {
  const Address scratch = planner.temporary(u8, {primitive->scratch_bytes()}, {0}).address;
  const auto run = [=](const Frame& frame) {
    const auto for_each = [&](int tasks, const std::function<void(int, int)>& task) {
      frame.workers.for_each(tasks, [&](Index index, int) { task(static_cast<int>(index), tasks); });
    };
    primitive->run(frame.at(x), weights, frame.at(y), frame.at(scratch), {frame.workers.count(), for_each});
  };
  planner.add_step(kernel, run, weights != nullptr ? planner.macs() : 0, primitive_bytes);
}

/// The layer's input and output are dense, with their axes in this order.
void plan_problem(Planner& planner, std::string_view kernel, const Problem& problem, const Order& order,
                  Weights& weights) {
  const Index size = element_count(problem.input);
  const std::shared_ptr<const Primitive> primitive = size > 0 ? library().make(problem) : nullptr;
  if (!primitive) return plan_reference(planner);
  Address x = planner.arranged(planner.input(0), Layout::dense(order)).address;
  if (problem.bf16) {
    const Address rounded = planner.temporary(bf16, {size}, {0}).address;
    add_primitive(planner, "reorder", library().make({Kind::rounding, problem.threads, {size}, {size}}),
                  std::exchange(x, rounded), rounded, nullptr);
  }
  add_primitive(planner, kernel, primitive, x, planner.output(Layout::dense(order)).address,
                weights.packed_for(*primitive));
}

/// Makes a signal a picture of one line.
void add_line_axis(Problem& problem) {
  for (Ints* sizes : {&problem.input, &problem.output, &problem.weights, &problem.strides, &problem.dilations})
    sizes->insert(sizes->end() - 1, 1);
  for (Ints* pads : {&problem.pads_begin, &problem.pads_end}) pads->insert(pads->begin(), 0);
}

void plan_convolution(Planner& planner, bool transposed, Weights& weights) {
  const Window window = resolve_window(*planner.layer().op, planner.operands());
  Problem problem = weights.problem(transposed ? Kind::deconvolution : Kind::convolution, planner,
                                    to_shape(planner.operands()[0].shape), planner.output_shape());
  problem.strides = window.strides;
  problem.dilations = window.dilations;
  problem.pads_begin = window.pads_begin;
  problem.pads_end = window.pads_end;
  for (std::size_t axis = 0; transposed && axis < window.input.size(); ++axis) {
    const Index full =
        (window.input[axis] - 1) * window.strides[axis] + (window.kernel[axis] - 1) * window.dilations[axis] + 1;
    problem.pads_end[axis] = full - window.pads_begin[axis] - window.output[axis];
  }
  const Order order = channels_last(problem.input.size());
  // For a transposed convolution in groups, oneDNN may take its plain kernel on a signal.
  if (transposed && problem.input.size() == 3 && problem.weights.size() == 4) add_line_axis(problem);
  plan_problem(planner, transposed ? "onednn_deconvolution" : "onednn_convolution", problem, order, weights);
}

void plan_matmul(Planner& planner, Weights& weights) {
  const Shape output = planner.output_shape();
  const Index rows = element_count(output) / output.back();
  const Index depth = planner.operands()[0].shape.back().value();
  plan_problem(planner, "onednn_gemm", weights.problem(Kind::matmul, planner, {rows, depth}, {rows, output.back()}),
               row_major(output.size()), weights);
}

}  // namespace

bool has_bf16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

Kernel onednn_convolution(const Node& node, const Compilation& compilation) {
  const bool transposed = node.is(ops::ConvolutionBackpropData) || node.is(ops::GroupConvolutionBackpropData);
  const bool grouped = node.is(ops::GroupConvolution) || node.is(ops::GroupConvolutionBackpropData);
  // oneDNN names a transposed convolution's output channels first, and the IR its input channels.
  const std::optional<Index> swapped = transposed ? std::optional<Index>(grouped ? 1 : 0) : std::nullopt;
  const Tensor& source = node.inputs[1].known();
  const Index channels = source.shape()[(grouped ? 1 : 0) + (transposed ? 0 : 1)];
  const auto weights = std::make_shared<Weights>(source, swapped, channels, compilation);
  return {[=](Planner& planner) { plan_convolution(planner, transposed, *weights); }, true};
}

Kernel onednn_matmul(const Node& node, const Compilation& compilation) {
  const std::optional<Index> swapped = node.attributes.flag("transpose_b") ? std::optional<Index>(0) : std::nullopt;
  const auto weights = std::make_shared<Weights>(node.inputs[1].known(), swapped, 0, compilation);
  return {[=](Planner& planner) { plan_matmul(planner, *weights); }, true};
}

}  // namespace tercet::cpu
