#include <mutex>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "plugins/cpu/layers/convolution.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {
namespace {

using Description = dnnl::memory::desc;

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

Description describe(const Shape& shape, const Order& order) {
  return {shape, dnnl::memory::data_type::f32, View::dense({}, f32, shape, order).strides};
}

/// A layer's weights, in each layout that oneDNN has asked for. Different sizes may want different ones.
class Weights {
 public:
  Weights(Tensor source, bool grouped, bool transposed, Packer packer)
      : source_(std::move(source)), packer_(std::move(packer)) {
    // oneDNN names a transposed convolution's output channels first, and the IR its input channels.
    Order axes = row_major(source_.shape().size());
    if (transposed) std::swap(axes[grouped ? 1 : 0], axes[grouped ? 2 : 1]);
    plain_ = describe(permuted(source_.shape(), axes), axes);
  }

  Description any_layout() const {
    return {plain_.get_dims(), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
  }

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
  Description plain_;
  std::mutex mutex_;
  std::vector<Form> forms_;
};

dnnl::primitive_desc describe_primitive(bool transposed, const Shape& input, const Weights& weights,
                                        const Shape& output, const Window& window) {
  const Description x = describe(input, channels_last(input.size()));
  const Description y = describe(output, channels_last(output.size()));
  Ints gaps = window.dilations;
  Ints pads_end = window.pads_end;
  for (std::size_t axis = 0; axis < gaps.size(); ++axis) {
    const Index full = (window.input[axis] - 1) * window.strides[axis] + (window.kernel[axis] - 1) * gaps[axis] + 1;
    if (transposed) pads_end[axis] = full - window.pads_begin[axis] - window.output[axis];
    --gaps[axis];
  }
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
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

void plan_primitive(Planner& planner, bool transposed, Weights& weights) {
  const Layout layout = Layout::dense(channels_last(planner.output_shape().size()));
  const Window window = resolve_window(*planner.layer().op, planner.operands());
  // oneDNN divides the work when it makes a primitive, by this setting of the calling thread.
  dnnl_threadpool_interop_set_max_concurrency(planner.threads());
  const dnnl::primitive_desc description =
      describe_primitive(transposed, to_shape(planner.operands()[0].shape), weights, planner.output_shape(), window);
  if (!description || element_count(window.input) == 0) return plan_reference(planner);

  const Address x = planner.arranged(planner.input(0), layout).address;
  const Address y = planner.output(layout).address;
  const Address scratch =
      planner.temporary(u8, {static_cast<Index>(description.scratchpad_desc().get_size())}, {0}).address;
  const auto unbound = [](const Description& memory) { return dnnl::memory(memory, engine(), DNNL_MEMORY_NONE); };
  const std::unordered_map<int, dnnl::memory> arguments{
      {DNNL_ARG_SRC, unbound(description.src_desc())},
      {DNNL_ARG_WEIGHTS, weights.in_layout(description.weights_desc())},
      {DNNL_ARG_DST, unbound(description.dst_desc())},
      {DNNL_ARG_SCRATCHPAD, unbound(description.scratchpad_desc())}};
  const auto run = [=, primitive = dnnl::primitive(description)](const Frame& frame) {
    arguments.at(DNNL_ARG_SRC).set_data_handle(frame.at(x));
    arguments.at(DNNL_ARG_DST).set_data_handle(frame.at(y));
    arguments.at(DNNL_ARG_SCRATCHPAD).set_data_handle(frame.at(scratch));
    LentThreads threads(frame.workers);
    primitive.execute(dnnl::threadpool_interop::make_stream(engine(), &threads), arguments);
  };
  planner.add_step(transposed ? "onednn_deconvolution" : "onednn_convolution", run, planner.macs(), primitive_bytes);
}

}  // namespace

Kernel onednn_convolution(const Node& node, const Compilation& compilation) {
  const bool transposed = node.is(ops::ConvolutionBackpropData) || node.is(ops::GroupConvolutionBackpropData);
  const bool grouped = node.is(ops::GroupConvolution) || node.is(ops::GroupConvolutionBackpropData);
  const auto weights = std::make_shared<Weights>(node.inputs[1].known(), grouped, transposed, compilation.packer);
  return {[weights, transposed](Planner& planner) { plan_primitive(planner, transposed, *weights); }, true};
}

}  // namespace tercet::cpu
