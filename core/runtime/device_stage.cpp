#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/runtime/plan_cache.hpp"
#include "core/runtime/shape_program.hpp"
#include "core/runtime/stage.hpp"
#include "core/runtime/subgraph.hpp"
#include "tercet/plugin/forget.hpp"

namespace tercet {
namespace {

class DeviceStage final : public Stage {
 public:
  DeviceStage(const Graph& part, const Device& device, const CompileOptions& options, const StoreMaker& make_store)
      : shapes_(part), store_(make_store ? make_store(device, options) : std::make_shared<Store>()) {
    std::vector<const Node*> nodes = working_nodes(part);
    std::erase_if(nodes, [&](const Node* node) { return shapes_.folds(*node); });
    const Subgraph work = extract_subgraph(nodes, output_values(part));
    if (make_store) forget_constants(part);
    executable_ = device.compile(work.graph, options, *store_);
    forget_constants(work.graph);  // What the device has not released of a mapped file leaves memory.

    for (const Value origin : work.origins) origins_.push_back(origin.id());
    for (const GraphPort& output : part.outputs()) outputs_.push_back(output.value.id());
    std::unordered_map<std::size_t, std::size_t> places;
    for (const GraphPort& input : part.inputs()) places.emplace(input.value.id(), places.size());
    for (const GraphPort& input : work.graph.inputs()) {
      const std::size_t id = work.origin(input.value).id();
      inputs_.push_back({id, places.contains(id) ? std::optional(places[id]) : std::nullopt});
    }
  }

  std::unique_ptr<StageRunner> create_runner() const override;

 private:
  class Runner;

  struct DeviceInput {
    std::size_t id;
    /// Its place among the stage's inputs; none for a result of shape arithmetic.
    std::optional<std::size_t> place;
  };

  /// All that a plan depends on. Ranks and types are fixed, so no two sets of inputs give one key.
  void make_key(std::span<const Tensor> inputs, std::string& key) const {
    const auto append = [&](std::span<const std::byte> bytes) {
      key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    };
    key.clear();
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      append(std::as_bytes(std::span(inputs[place].shape())));
      if (shapes_.reads_elements(place)) append(inputs[place].bytes());
    }
  }

  CachedPlan make_plan(std::span<const Tensor> inputs, Context& context) const {
    const Sizing sizing = shapes_.run(inputs);
    std::vector<const TensorInfo*> sizes(origins_.size());
    std::ranges::transform(origins_, sizes.begin(), [&](std::size_t id) { return sizing.values[id]; });

    CachedPlan plan{.plan = context.plan(sizes)};
    for (const auto& [id, place] : inputs_) plan.folded_inputs.push_back(place ? Tensor() : sizing.values[id]->value);
    for (const std::size_t id : outputs_) plan.outputs.push_back({sizing.values[id]->type, sizing.values[id]->shape});
    return plan;
  }

  ShapeProgram shapes_;
  std::shared_ptr<Store> store_;
  std::unique_ptr<Executable> executable_;
  // Ids of the part's values: for each value of the device's graph, each of its inputs, and each output.
  std::vector<std::size_t> origins_;
  std::vector<DeviceInput> inputs_;
  std::vector<std::size_t> outputs_;
};

class DeviceStage::Runner final : public StageRunner {
 public:
  explicit Runner(const DeviceStage& stage)
      : stage_(stage), context_(stage.executable_->create_context()), device_inputs_(stage.inputs_.size()) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    stage_.make_key(inputs, key_);
    current_ = cache_.find(key_);
    if (current_ == nullptr) current_ = &cache_.insert(key_, stage_.make_plan(inputs, *context_));

    for (std::size_t index = 0; index < device_inputs_.size(); ++index) {
      const auto& place = stage_.inputs_[index].place;
      device_inputs_[index] = place ? inputs[*place] : current_->folded_inputs[index];
    }
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const TensorInfo& wanted = current_->outputs[index];
      if (!outputs[index] || !std::ranges::equal(outputs[index].shape(), wanted.shape, {}, {}, &Dim::value)) {
        outputs[index] = Tensor(wanted.type, to_shape(wanted.shape));
      }
    }
    current_->plan->run({device_inputs_, outputs, cancelled});
  }

  std::vector<LayerCounter> counters() const override {
    return current_ != nullptr ? current_->plan->counters() : std::vector<LayerCounter>{};
  }

 private:
  const DeviceStage& stage_;
  std::unique_ptr<Context> context_;
  PlanCache cache_;
  const CachedPlan* current_ = nullptr;
  std::string key_;
  std::vector<Tensor> device_inputs_;
};

std::unique_ptr<StageRunner> DeviceStage::create_runner() const { return std::make_unique<Runner>(*this); }

}  // namespace

std::unique_ptr<Stage> compile_device_stage(const Graph& part, const Device& device, const CompileOptions& options,
                                            const StoreMaker& make_store) {
  return std::make_unique<DeviceStage>(part, device, options, make_store);
}

}  // namespace tercet
