#include "plugins/cpu/onednn/primitive.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <shared_mutex>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/view.hpp"

namespace tercet::cpu::onednn {
namespace {

using namespace strided;
using Description = dnnl::memory::desc;
using DataType = dnnl::memory::data_type;

const dnnl::engine& engine() {
  // Never destroyed, since a request may still run while the process exits.
  static const dnnl::engine& cpu = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return cpu;
}

/// Held while oneDNN makes a primitive, which needs its static objects. An exiting process waits for the holders before
/// it destroys those objects, and lets no more in.
class BeforeExit {
 public:
  BeforeExit() : lock_(holders) {
    if (is_exiting) fail("the process is exiting");
  }

  /// oneDNN makes its objects as it first needs them, and a handler runs only before those that are older than itself.
  ~BeforeExit() {
    constexpr int most_handlers = 1000;
    if (handlers >= most_handlers) return;
    ++handlers;
    std::atexit([] {
      is_exiting = true;
      const std::scoped_lock wait(holders);
    });
  }

 private:
  static inline std::shared_mutex holders;
  static inline std::atomic<bool> is_exiting;
  static inline std::atomic<int> handlers;
  std::shared_lock<std::shared_mutex> lock_;
};

class Pool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Pool(const Threads& threads) : threads_(threads) {}

  int get_num_threads() const override { return threads_.count; }
  bool get_in_parallel() const override { return in_parallel_; }
  std::uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    if (in_parallel_ || threads_.count == 1) {
      for (int index = 0; index < count; ++index) task(index, count);
      return;
    }
    in_parallel_ = true;
    threads_.for_each(count, task);
    in_parallel_ = false;
  }

  dnnl::stream stream() { return dnnl::threadpool_interop::make_stream(engine(), this); }

 private:
  const Threads& threads_;
  bool in_parallel_ = false;
};

Description describe(const Shape& shape, const Order& order, DataType type) {
  return {shape, type, View::dense({}, f32, shape, order).strides};
}

Description source_weights(const Problem& problem) {
  Order axes = row_major(problem.weights.size());
  if (problem.swapped_axis) std::swap(axes[*problem.swapped_axis], axes[*problem.swapped_axis + 1]);
  return describe(permuted(problem.weights, axes), axes, DataType::f32);
}

dnnl::primitive_desc_base describe_primitive(const Problem& problem) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  const std::size_t rank = problem.input.size();
  const Order order = rank > 2 ? channels_last(rank) : row_major(rank);
  const DataType type = problem.bf16 ? DataType::bf16 : DataType::f32;
  const Description x = describe(problem.input, order, type);
  if (problem.kind == Kind::rounding) {
    return dnnl::reorder::primitive_desc(engine(), x, engine(), describe(problem.output, order, DataType::bf16),
                                         attributes);
  }
  const Description y = describe(problem.output, order, DataType::f32);
  const Description weights(source_weights(problem).get_dims(), type, dnnl::memory::format_tag::any);
  constexpr bool allow_empty = true;
  if (problem.kind == Kind::matmul)
    return dnnl::matmul::primitive_desc(engine(), x, weights, y, attributes, allow_empty);

  Ints gaps = problem.dilations;
  for (std::int64_t& gap : gaps) --gap;
  constexpr auto inference = dnnl::prop_kind::forward_inference;
  if (problem.kind == Kind::deconvolution) {
    return dnnl::deconvolution_forward::primitive_desc(engine(), inference, dnnl::algorithm::deconvolution_direct, x,
                                                       weights, y, problem.strides, gaps, problem.pads_begin,
                                                       problem.pads_end, attributes, allow_empty);
  }
  return dnnl::convolution_forward::primitive_desc(engine(), inference, dnnl::algorithm::convolution_direct, x, weights,
                                                   y, problem.strides, gaps, problem.pads_begin, problem.pads_end,
                                                   attributes, allow_empty);
}

class Compiled final : public Primitive {
 public:
  Compiled(Problem problem, dnnl::primitive_desc_base description)
      : problem_(std::move(problem)), description_(std::move(description)), primitive_(description_.get()) {
    for (const int argument : {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD}) {
      const Description memory = description_.query_md(dnnl::query::exec_arg_md, argument);
      arguments_.emplace(argument, dnnl::memory(memory, engine(), DNNL_MEMORY_NONE));
    }
  }

  std::string weights_form() const override {
    const std::vector<std::uint8_t> blob = description_.weights_desc(0).get_blob();
    return {blob.begin(), blob.end()};
  }
  std::int64_t weights_bytes() const override { return description_.weights_desc(0).get_size(); }
  std::int64_t scratch_bytes() const override { return description_.scratchpad_desc().get_size(); }

  void pack(void* source, void* weights) const override {
    const BeforeExit guard;
    dnnl::memory from(source_weights(problem_), engine(), source);
    dnnl::memory to(description_.weights_desc(0), engine(), weights);
    const Threads alone{1, nullptr};
    dnnl::reorder(from, to).execute(Pool(alone).stream(), from, to);
  }

  void run(void* input, void* weights, void* output, void* scratch, const Threads& threads) const override {
    arguments_.at(DNNL_ARG_SRC).set_data_handle(input);
    arguments_.at(DNNL_ARG_WEIGHTS).set_data_handle(weights);
    arguments_.at(DNNL_ARG_DST).set_data_handle(output);
    arguments_.at(DNNL_ARG_SCRATCHPAD).set_data_handle(scratch);
    primitive_.execute(Pool(threads).stream(), arguments_);
  }

 private:
  Problem problem_;
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

std::unique_ptr<Primitive> make_primitive(const Problem& problem) {
  const BeforeExit guard;
  // oneDNN divides the work when it makes a primitive, by this setting of the calling thread.
  dnnl_threadpool_interop_set_max_concurrency(problem.threads);
  dnnl::primitive_desc_base description = describe_primitive(problem);
  return description ? std::make_unique<Compiled>(problem, std::move(description)) : nullptr;
}

}  // namespace
}  // namespace tercet::cpu::onednn

TERCET_MODULE_EXPORT const tercet::cpu::onednn::Module tercet_companion{.make = tercet::cpu::onednn::make_primitive};
