// Flattens a Keras model, with the models and wrappers in it, into a network of plain layers.
#include <algorithm>

#include "model_optimizer/keras/layer.hpp"
#include "model_optimizer/keras/wiring.hpp"

namespace tercet::keras {
namespace {

using enum SourceLayer::Role;
using Names = std::vector<std::string>;

/// The names of a tensor and of its mask, which is empty if it has none.
struct Flow {
  std::string tensor;
  std::string mask{};
};
using Flows = std::vector<Flow>;

/// One call of a layer, with its tensors by name.
struct Use {
  std::string name;
  Flows inputs;
  Names results;
  Arguments arguments{};
  std::map<Reference, Flow> tensors{};
};

std::string refusal_of(const SourceLayer& layer) {
  if (layer.kind.starts_with("tf.") || !layer.config["trainable"])
    return "this op is not supported; export a SavedModel, with model.export()";
  const std::string cause =
      layer.kind == "Lambda" ? "it holds Python code, which is never run" : "this class is not supported";
  return cause + "; export a SavedModel, with model.export()";
}

class Flattener {
 public:
  Flattener(const SourceModel& model, bool draws_weights) : model_(model), draws_weights_(draws_weights) {
    const Wiring wiring = wire(model.root, model_.version);
    Flows inputs;
    for (const Wiring::Input& input : wiring.inputs) {
      const std::optional<ElementType> type = element_type(input.dtype);
      if (!type || input.is_sparse)
        fail("input '{}' holds text, or is sparse or ragged, which is not supported", input.name);
      network.inputs.push_back({input.name, *type, input.shape ? std::optional(input.shape.shape()) : std::nullopt});
      inputs.push_back({input.name});
    }
    for (const Flow& output : expand(wiring, "", inputs)) network.outputs.push_back(output.tensor);
  }

  Network network;

 private:
  void add(NetworkLayer layer) { network.layers.push_back(std::move(layer)); }

  Flows expand(const Wiring& wiring, const std::string& prefix, const Flows& inputs) {
    if (inputs.size() != wiring.inputs.size())
      fail("model '{}' takes {} inputs, but is given {}", prefix, wiring.inputs.size(), inputs.size());
    std::map<Reference, Flow> flows;
    for (const Flow& input : inputs) flows.emplace(Reference{wiring.inputs[flows.size()].name}, input);
    const auto flow_of = [&](const Reference& reference) {
      if (!flows.contains(reference))
        fail("the model has no result {} of layer '{}'", reference.result, reference.layer);
      return flows.at(reference);
    };
    for (const Wiring::Step& step : wiring.steps) {
      Use use{.name = prefix + step.layer->name, .arguments = step.arguments};
      for (const Reference& input : step.inputs) use.inputs.push_back(flow_of(input));
      for (const auto& [written, meant] : step.references) use.tensors[written] = flow_of(meant);
      for (const std::string& result : step.result_names) use.results.push_back(prefix + result);
      spend_on_layer(use.name, use.inputs.size() + use.tensors.size());
      for (const std::string& name : use.results) spend_on_layer(name, 1);
      std::int64_t result = 0;
      for (const Flow& flow : expand(*step.layer, use)) flows[{step.layer->name, step.call, result++}] = flow;
    }
    Flows outputs;
    for (const Reference& output : wiring.outputs) outputs.push_back(flow_of(output));
    return outputs;
  }

  Flows expand(const SourceLayer& layer, const Use& use) {
    if (layer.role == time_distributed) return expand_over_steps(layer, use);
    if (layer.role != sequential && layer.role != functional) return expand_plain(layer, use);
    Flows results = expand(wire(layer, model_.version), use.results[0] + "/", use.inputs);
    results.resize(std::min(results.size(), use.results.size()));
    for (std::size_t index = 0; index < results.size(); ++index) {
      add({use.name,
           layer.kind,
           {results[index].tensor},
           {use.results[index]},
           [](const LayerBuilder&, const Values& given) { return given; }});
      results[index].tensor = use.results[index];
    }
    return results;
  }

  /// TimeDistributed runs its layer once, on all steps as one batch.
  Flows expand_over_steps(const SourceLayer& layer, const Use& use) {
    if (use.inputs.size() != 1)
      fail("layer '{}' has {} inputs, but TimeDistributed takes one", use.name, use.inputs.size());
    const Flow& input = use.inputs[0];
    const std::string inner = use.results[0] + "/";
    const auto merge = [](const LayerBuilder& build, const Values& given) {
      return Values{merge_batch_and_steps(build, given[0])};
    };
    const auto split = [](const LayerBuilder& build, const Values& given) {
      return Values{split_batch_and_steps(build, given[0], given[1])};
    };
    add({use.name, layer.kind, {input.tensor}, {inner + "steps"}, merge});
    const Flows results = expand(layer.children[0], {use.name, {{inner + "steps"}}, {inner + "results"}});
    add({use.name, layer.kind, {results.at(0).tensor, input.tensor}, {use.results[0]}, split});
    return {{use.results[0], model_.masks_pass_sequence_layers ? input.mask : ""}};
  }

  /// A layer that reads the use's tensors, and runs `translate` on them.
  NetworkLayer layer_for(const SourceLayer& layer, const Use& use, Names writes,
                         std::function<Values(const Call&)> translate) {
    NetworkLayer made{use.name, layer.kind, {}, std::move(writes)};
    for (const Flow& input : use.inputs) made.reads.insert(made.reads.end(), {input.tensor, input.mask});
    for (const auto& [reference, flow] : use.tensors) made.reads.insert(made.reads.end(), {flow.tensor, flow.mask});
    made.translate = [this, &layer, use, translate = std::move(translate)](const LayerSite& site, const Values& given) {
      Call call{site, layer, model_.version, draws_weights_ ? &random_ : nullptr, use.arguments};
      auto value = given.begin();
      for (std::size_t index = 0; index < use.inputs.size(); ++index) {
        call.inputs.push_back(*value++);
        call.masks.push_back(*value++);
      }
      for (const auto& [reference, flow] : use.tensors) {
        call.tensors[reference] = *value++;
        call.tensor_masks[reference] = *value++;
      }
      return translate(call);
    };
    return made;
  }

  Flows expand_plain(const SourceLayer& layer, const Use& use) {
    Flows results;
    for (const std::string& result : use.results) results.push_back({result});
    if (layer.entry == nullptr) {
      add(layer_for(layer, use, use.results, {}));
      network.layers.back().translate = nullptr;
      network.layers.back().refusal = refusal_of(layer);
      return results;
    }
    add(layer_for(layer, use, use.results, layer.entry->translate));
    const auto masked = std::ranges::count_if(use.inputs, [](const Flow& input) { return !input.mask.empty(); });
    const SourceLayer& recurrent = layer.role == bidirectional ? layer.children[0] : layer;
    bool makes_mask = false;
    switch (layer.entry->masking) {
      case Masking::drops: break;
      case Masking::recurrent:
        if (!recurrent.setting("return_sequences").flag() || !model_.masks_pass_sequence_layers) break;
        [[fallthrough]];
      case Masking::keeps: results[0].mask = use.inputs.empty() ? "" : use.inputs[0].mask; break;
      case Masking::merges: makes_mask = masked > 0 && (model_.version == 2 || masked == std::ssize(use.inputs)); break;
      case Masking::concatenates: makes_mask = masked > 0; break;
      case Masking::embeds: makes_mask = layer.config["mask_zero"].flag(); break;
      case Masking::compares: makes_mask = true; break;
    }
    if (makes_mask) {
      results[0].mask = results[0].tensor + "/mask";
      add(layer_for(layer, use, {results[0].mask}, [](const Call& call) { return Values{compute_mask(call)}; }));
    }
    return results;
  }

  const SourceModel& model_;
  bool draws_weights_;
  RandomWeights random_;
};

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  const SourceModel model = parse_model(source);
  return translate_network(Flattener(model, options.random_weights).network, options);
}

}  // namespace
}  // namespace tercet::keras

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::keras::read_model};
