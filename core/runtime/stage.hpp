#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tercet/plugin/device.hpp"

namespace tercet {

/// One request's state for a stage.
class StageRunner {
 public:
  virtual ~StageRunner() = default;
  /// Writes into each of `outputs` that has the right shape, and puts a new tensor in the place of any other.
  virtual void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) = 0;
  virtual std::vector<LayerCounter> counters() const = 0;
};

/// A compiled part of a graph, shared by all requests. It outlives its runners.
class Stage {
 public:
  virtual ~Stage() = default;
  virtual std::unique_ptr<StageRunner> create_runner() const = 0;
};

/// Copies a result to a stage's output, as `StageRunner::run` says.
void store_result(ElementType type, const Shape& shape, std::span<const std::byte> bytes, Tensor& output);
inline void store_result(const Tensor& result, Tensor& output) {
  store_result(result.type(), result.shape(), result.bytes(), output);
}

/// Gives the store of the next part that is compiled.
using StoreMaker = std::function<std::shared_ptr<Store>(const Device& device, const CompileOptions& options)>;

/// Runs on the device, through a plan for each set of sizes. With a `make_store`, the part is used up: its constants
/// are forgotten, so that the device can free them.
std::unique_ptr<Stage> compile_device_stage(const Graph& part, const Device& device, const CompileOptions& options,
                                            const StoreMaker& make_store = {});

/// Runs on the reference kernels with no plan, as ops that are sized by their data must.
std::unique_ptr<Stage> compile_host_stage(const Graph& part, const CompileOptions& options);

}  // namespace tercet
