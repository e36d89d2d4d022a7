#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercet/device_info.hpp"
#include "tercet/error.hpp"
#include "tercet/layer_counter.hpp"
#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/module.hpp"
#include "tercet/plugin/store.hpp"

// What a device implements. Requests, streams, shape arithmetic and the cache of plans are core's.
namespace tercet {

class ImageFamily;

/// Every value of a compiled graph for one set of input sizes, by `Value::id`. All shapes are static. A value that
/// a shape rule reads is known; a constant is known only if it is small. Valid only during `Context::plan`.
using Sizes = std::span<const TensorInfo* const>;

/// The kernel's name in the counters, for a layer that runs on its op's reference kernel.
inline constexpr std::string_view reference_kernel_name = "reference";

struct RunCall {
  /// Host memory, in the order of the graph's ports and of the planned shapes. No output overlaps another tensor.
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  const std::atomic<bool>& cancelled;

  /// To be called between layers.
  void throw_if_cancelled() const {
    if (cancelled.load(std::memory_order_relaxed)) throw Cancelled();
  }
};

/// A graph's work with every size known. It is destroyed before its context.
class Plan {
 public:
  virtual ~Plan() = default;
  /// Returns when the outputs are written. It may use `threads / streams` threads of the current TBB arena, and
  /// should allocate nothing after the first run.
  virtual void run(const RunCall& call) = 0;
  /// Those of the last run. Core fills in `device`.
  virtual std::vector<LayerCounter> counters() const = 0;
  /// Roughly what the plan itself holds, without the context's memory, for bounding the cache of plans.
  virtual std::size_t bytes() const = 0;
};

/// The working memory of one request; used by one thread at a time, and destroyed before its executable.
class Context {
 public:
  virtual ~Context() = default;
  /// Called for each new set of sizes, so it must be cheap. Core keeps a bounded number of plans.
  virtual std::unique_ptr<Plan> plan(Sizes sizes) = 0;
};

/// A graph with its layers fused and its weights packed. Shared between threads.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual std::unique_ptr<Context> create_context() const = 0;
};

/// Shared between threads. An executable may outlive its device; the plugin's code is never unloaded.
class Device {
 public:
  virtual ~Device() = default;
  virtual DeviceInfo info() const = 0;
  /// Why the device cannot run this node; empty if it can. `readers` tells which of its outputs are used.
  virtual std::string refusal(const Node& node, const Readers& readers, const CompileOptions& options) const = 0;
  /// Whether core runs the nodes that it refuses, on their reference kernels, where no other device takes them.
  virtual bool leaves_rest_to_core() const { return false; }
  /// Whether products that read the same input are to be merged into one, as suits a device that is hard to fill.
  virtual bool wants_wide_products() const { return false; }
  /// How many requests it runs at once for this hint, given so many host threads.
  virtual int preferred_streams(Hint hint, int threads) const = 0;
  /// The graph has no shape arithmetic, whose results come as inputs, and no op sized by its data. An output may
  /// be an input, a constant or another output. The graph is gone after the call, so that source weights can
  /// leave memory: copy what plans need. `options.streams` and `options.threads` are those in force.
  virtual std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options,
                                              Store& store) const = 0;
  /// All about the hardware, its driver and its image that what is kept in a `Store` depends on.
  virtual std::string signature(const CompileOptions& /*options*/) const { return info().description; }
  /// For hardware that is configured with one of several images; see `tercet/plugin/image_family.hpp`.
  virtual const ImageFamily* images() const { return nullptr; }
};

/// What `device_<name in lower case>.so` exports under the name `tercet_device`.
struct DeviceModule {
  int interface_version = module_interface_version;
  /// Every device that the plugin finds.
  std::vector<std::shared_ptr<const Device>> (*devices)() = nullptr;
};

}  // namespace tercet
