#include "plugins/cpu/layers/onednn.hpp"

#include <mutex>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {
namespace {

using Description = dnnl::memory::desc;
using DataType = dnnl::memory::data_type;

/// About what a primitive's generated code takes.
constexpr std::size_t primitive_bytes = 256 * 1024;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

/// Lends a request's threads to oneDNN, so that there is one pool.
class LentThreads final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit LentThreads(Workers& workers) : workers_(workers) {}

  int get_num_threads() const override { return workers_.count(); }
  bool get_in_parallel() const override { return in_parallel_; }
  std::uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    if (in_parallel_) {
      for (int index = 0; index < count; ++index) task(index, count);
      return;
    }
    in_parallel_ = true;
    workers_.for_each(count, [&](Index index, int) { task(static_cast<int>(index), count); });
    in_parallel_ = false;
  }

 private:
  Workers& workers_;
  bool in_parallel_ = false;
};

Description describe(const Shape& shape, const Order& order, DataType type = DataType::f32) {
  return {shape, type, View::dense({}, f32, shape, order).strides};
}

dnnl::primitive_attr usual_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

/// A layer's weights, in each layout that oneDNN has asked for. Different sizes may want different ones.
class Weights {
 public:
  /// oneDNN's order of the axes is the source's, or with `swapped` that with this axis and the next exchanged.
  Weights(Tensor source, std::optional<Index> swapped, const Compilation& compilation)
      : source_(std::move(source)),
        packer_(compilation.packer),
        type_(compilation.precision == Precision::bf16 ? DataType::bf16 : DataType::f32) {
    Order axes = row_major(source_.shape().size());
    if (swapped) std::swap(axes[*swapped], axes[*swapped + 1]);
    plain_ = describe(permuted(source_.shape(), axes), axes);
  }

  /// Of both operands.
  DataType type() const { return type_; }
  Description any_layout() const { return {plain_.get_dims(), type_, dnnl::memory::format_tag::any}; }

  dnnl::memory in_layout(const Description& layout) {
    const std::scoped_lock lock(mutex_);
    for (const Form& form : forms_) {
      if (form.memory.get_desc() == layout) return form.memory;
    }
    const std::vector<std::uint8_t> name = Description(layout).get_blob();
    const Tensor packed =
        packer_.pack(std::string(name.begin(), name.end()), {source_}, u8, {static_cast<Index>(layout.get_size())},
                     [&](const Tensor& to) { reorder_into({layout, engine(), to.bytes().data()}); });
    return forms_.emplace_back(packed, dnnl::memory(layout, engine(), packed.bytes().data())).memory;
  }

 private:
  struct Form {
    Tensor bytes;
    dnnl::memory memory;
  };

  void reorder_into(dnnl::memory form) const {
    dnnl::memory source(plain_, engine(), source_.bytes().data());
    Workers alone(1);
    LentThreads threads(alone);
    dnnl::reorder(source, form).execute(dnnl::threadpool_interop::make_stream(engine(), &threads), source, form);
  }

  Tensor source_;
  Packer packer_;
  DataType type_;
  Description plain_;
  std::mutex mutex_;
  std::vector<Form> forms_;
};

dnnl::primitive_desc describe_convolution(bool transposed, const Shape& input, const Weights& weights,
                                          const Shape& output, const Window& window) {
  const Description x = describe(input, channels_last(input.size()), weights.type());
  const Description y = describe(output, channels_last(output.size()));
  Ints gaps = window.dilations;
  Ints pads_end = window.pads_end;
  for (std::size_t axis = 0; axis < gaps.size(); ++axis) {
    const Index full = (window.input[axis] - 1) * window.strides[axis] + (window.kernel[axis] - 1) * gaps[axis] + 1;
    if (transposed) pads_end[axis] = full - window.pads_begin[axis] - window.output[axis];
    --gaps[axis];
  }
  const dnnl::primitive_attr attributes = usual_attributes();
  constexpr auto inference = dnnl::prop_kind::forward_inference;
  constexpr bool allow_empty = true;
  if (transposed) {
    return dnnl::deconvolution_forward::primitive_desc(engine(), inference, dnnl::algorithm::deconvolution_direct, x,
                                                       weights.any_layout(), y, window.strides, gaps, window.pads_begin,
                                                       pads_end, attributes, allow_empty);
  }
  return dnnl::convolution_forward::primitive_desc(engine(), inference, dnnl::algorithm::convolution_direct, x,
                                                   weights.any_layout(), y, window.strides, gaps, window.pads_begin,
                                                   pads_end, attributes, allow_empty);
}

/// Adds a step that runs a primitive on `x`, and on its weights if it has any.
void add_primitive(Planner& planner, std::string_view kernel, const dnnl::primitive_desc_base& description, Address x,
                   Address y, Weights* weights) {
  const Address scratch =
      planner.temporary(u8, {static_cast<Index>(description.scratchpad_desc().get_size())}, {0}).address;
  const auto unbound = [](const Description& memory) { return dnnl::memory(memory, engine(), DNNL_MEMORY_NONE); };
  std::unordered_map<int, dnnl::memory> arguments{{DNNL_ARG_SRC, unbound(description.src_desc())},
                                                  {DNNL_ARG_DST, unbound(description.dst_desc())},
                                                  {DNNL_ARG_SCRATCHPAD, unbound(description.scratchpad_desc())}};
  if (weights != nullptr) arguments.emplace(DNNL_ARG_WEIGHTS, weights->in_layout(description.weights_desc()));
  const auto run = [=, primitive = dnnl::primitive(description.get())](const Frame& frame) {
    arguments.at(DNNL_ARG_SRC).set_data_handle(frame.at(x));
    arguments.at(DNNL_ARG_DST).set_data_handle(frame.at(y));
    arguments.at(DNNL_ARG_SCRATCHPAD).set_data_handle(frame.at(scratch));
    LentThreads threads(frame.workers);
    primitive.execute(dnnl::threadpool_interop::make_stream(engine(), &threads), arguments);
  };
  planner.add_step(kernel, run, weights != nullptr ? planner.macs() : 0, primitive_bytes);
}

Address rounded_to_bf16(Planner& planner, Address x, Index size) {
  const Address rounded = planner.temporary(bf16, {size}, {0}).address;
  add_primitive(planner, "reorder",
                dnnl::reorder::primitive_desc(engine(), describe({size}, {0}), engine(),
                                              describe({size}, {0}, DataType::bf16), usual_attributes()),
                x, rounded, nullptr);
  return rounded;
}

/// The input and the output are dense, and both have their axes in the order that `order_of` gives for their rank.
template <class Describe>
void plan_layer(Planner& planner, std::string_view kernel, Order (*order_of)(std::size_t), Weights& weights,
                const Describe& describe_primitive) {
  const Shape input = to_shape(planner.operands()[0].shape);
  if (element_count(input) == 0) return plan_reference(planner);
  // oneDNN divides the work when it makes a primitive, by this setting of the calling thread.
  dnnl_threadpool_interop_set_max_concurrency(planner.threads());
  const dnnl::primitive_desc description = describe_primitive(input);
  if (!description) return plan_reference(planner);
  const Layout layout = Layout::dense(order_of(input.size()));
  Address x = planner.arranged(planner.input(0), layout).address;
  if (weights.type() == DataType::bf16) x = rounded_to_bf16(planner, x, element_count(input));
  add_primitive(planner, kernel, description, x, planner.output(layout).address, &weights);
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
  const auto weights = std::make_shared<Weights>(
      node.inputs[1].known(), transposed ? std::optional<Index>(grouped ? 1 : 0) : std::nullopt, compilation);
  return {[weights, transposed](Planner& planner) {
            plan_layer(planner, transposed ? "onednn_deconvolution" : "onednn_convolution", channels_last, *weights,
                       [&](const Shape& input) {
                         return describe_convolution(transposed, input, *weights, planner.output_shape(),
                                                     resolve_window(*planner.layer().op, planner.operands()));
                       });
          },
          true};
}

Kernel onednn_matmul(const Node& node, const Compilation& compilation) {
  const auto weights = std::make_shared<Weights>(
      node.inputs[1].known(), node.attributes.flag("transpose_b") ? std::optional<Index>(0) : std::nullopt,
      compilation);
  return {[weights](Planner& planner) {
            plan_layer(planner, "onednn_gemm", row_major, *weights, [&](const Shape& input) -> dnnl::primitive_desc {
              const Index rows = element_count(input) / input.back();
              constexpr bool allow_empty = true;
              return dnnl::matmul::primitive_desc(
                  engine(), describe({rows, input.back()}, {0, 1}, weights->type()), weights->any_layout(),
                  describe({rows, planner.output_shape().back()}, {0, 1}), usual_attributes(), allow_empty);
            });
          },
          true};
}

}  // namespace tercet::cpu
