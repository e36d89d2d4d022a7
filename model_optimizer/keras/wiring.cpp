#include "model_optimizer/keras/wiring.hpp"

#include <algorithm>
#include <set>

#include "model_optimizer/common/layer_order.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::keras {
namespace {

using enum SourceLayer::Role;
using References = std::vector<Reference>;

Wiring::Input input_of(const SourceLayer& layer, const std::string& name) {
  const Config& config = layer.config;
  return {name, config["batch_shape"].value_or(config["batch_input_shape"]), config["dtype"],
          config["sparse"].flag() || config["ragged"].flag()};
}

Wiring wire_sequential(const SourceLayer& model) {
  Wiring wiring;
  if (model.children.empty()) fail("model '{}' has no layers", model.name);
  const SourceLayer& first = model.children[0];
  wiring.inputs.push_back(input_of(first, first.role == input ? first.name : first.name + "_input"));
  Config& shape = wiring.inputs[0].shape;
  shape = shape.value_or(model.config["build_input_shape"]).value_or(model.description["build_config"]["input_shape"]);
  if (shape.is_object()) shape = shape["items"];
  Reference last{wiring.inputs[0].name};
  std::map<std::string, std::int64_t> calls;
  for (const SourceLayer& layer : model.children) {
    if (layer.role == input) continue;
    const std::int64_t call = calls[layer.name]++;
    wiring.steps.push_back({&layer, call, {last}});
    last = {layer.name, call};
  }
  wiring.outputs = {last};
  return wiring;
}

void find_references(const Config& value, References& found) {
  // A model is wired again at each call.
  spend(Resource::bytes, sizeof(Config));
  if (const std::optional<Reference> reference = as_reference(value)) {
    found.push_back(*reference);
    return;
  }
  for (const Config& item : value.items()) find_references(item, found);
}

/// Keras 3 writes "args" and "kwargs". Keras 2 writes the first argument, with the named ones behind each tensor
/// in it, or behind a constant as ["_CONSTANT_VALUE", -1, value, named].
Arguments arguments_of(const Config& node) {
  if (node["args"].is_list()) return {node["args"].items(), node["kwargs"]};
  Config first = node;
  while (!first.items().empty() && !first.item(0).is_text()) first = first.items()[0];
  return {{node}, first.item(3)};
}

class FunctionalWirer {
 public:
  FunctionalWirer(const SourceLayer& model, int version) : model_(model) {
    for (const SourceLayer& layer : model.children) {
      if (!layers_.emplace(layer.name, &layer).second) fail("two layers are named '{}'", layer.name);
      std::int64_t call = 0;
      for (const Config& node : layer.description["inbound_nodes"].items()) {
        Wiring::Step& step = wiring_.steps.emplace_back(&layer, call++);
        step.arguments = arguments_of(node);
        for (const Config& argument : step.arguments.positional) find_references(argument, step.inputs);
        References all = step.inputs;
        find_references(step.arguments.named, all);
        for (const Reference& reference : all) step.references[reference] = reference;
      }
    }
    find_references(model.config["output_layers"], wiring_.outputs);
    skip_first_calls(version);
  }

  Wiring finish() {
    References inputs;
    find_references(model_.config["input_layers"], inputs);
    for (const Reference& reference : inputs)
      wiring_.inputs.push_back(input_of(layer_named(reference.layer), reference.layer));
    sort_steps();
    return std::move(wiring_);
  }

 private:
  const SourceLayer& layer_named(const std::string& name) const {
    if (!layers_.contains(name)) fail("model '{}' has no layer '{}'", model_.name, name);
    return *layers_.at(name);
  }

  /// An inner model may count its own making as call 0. Keras 3 does so only among the outputs, and only for a
  /// functional one. Keras 2 does so everywhere or nowhere, and then nothing refers to call 0.
  void skip_first_calls(int version) {
    std::set<std::string> counted_from_zero;
    std::vector<Reference*> all;
    for (Wiring::Step& step : wiring_.steps) {
      for (Reference& reference : step.inputs) all.push_back(&reference);
      for (auto& [written, meant] : step.references) all.push_back(&meant);
    }
    if (version == 3) all.clear();
    for (Reference& reference : wiring_.outputs) all.push_back(&reference);
    for (const Reference* reference : all) {
      if (reference->call == 0) counted_from_zero.insert(reference->layer);
    }
    for (Reference* reference : all) {
      const SourceLayer::Role role = layer_named(reference->layer).role;
      const bool is_model = role == functional || (role == sequential && version == 2);
      if (is_model && !counted_from_zero.contains(reference->layer)) --reference->call;
    }
  }

  /// Only a shared layer's later calls are out of order.
  void sort_steps() {
    std::map<std::pair<std::string, std::int64_t>, std::string> keys;
    const auto key = [&](const std::string& layer, std::int64_t call) -> std::string_view {
      return keys.try_emplace({layer, call}, std::to_string(keys.size())).first->second;
    };
    std::vector<LayerLinks> links;
    std::vector<std::string_view> all;
    for (const Wiring::Step& step : wiring_.steps) {
      all.push_back(key(step.layer->name, step.call));
      links.push_back({step.layer->name, step.layer->kind, {}, {all.back()}});
      for (const auto& [written, meant] : step.references) links.back().reads.push_back(key(meant.layer, meant.call));
    }
    const std::vector<std::size_t> order = order_layers(links, all);
    wiring_.steps = permuted(wiring_.steps, Ints(order.begin(), order.end()));
  }

  const SourceLayer& model_;
  std::map<std::string, const SourceLayer*> layers_;
  Wiring wiring_;
};

/// A result is named after its layer, and further ones get "_1", "_2" and so on. The model's outputs choose first.
void name_results(Wiring& wiring) {
  std::set<std::string> taken;
  for (const Wiring::Input& input : wiring.inputs) taken.insert(input.name);
  for (const Wiring::Step& step : wiring.steps) taken.insert(step.layer->name);
  std::map<Reference, std::string> names;
  std::map<std::string, int> counts;
  constexpr std::size_t name_bytes = 512;
  const auto name = [&](const Reference& result) {
    if (!names.contains(result)) {
      int& count = counts[result.layer];
      while (count > 0 && !taken.insert(result.layer + "_" + std::to_string(count)).second) ++count;
      names[result] = count == 0 ? result.layer : result.layer + "_" + std::to_string(count);
      spend(Resource::bytes, name_bytes + 4 * result.layer.size());
      ++count;
    }
    return names[result];
  };
  std::map<std::pair<std::string, std::int64_t>, std::int64_t> last_read;
  const auto note = [&](const Reference& read) {
    if (read.result > max_split_parts) fail("layer '{}' has no result {}", read.layer, read.result);
    std::int64_t& last = last_read[{read.layer, read.call}];
    last = std::max(last, read.result);
  };
  for (const Reference& output : wiring.outputs) {
    name(output);
    note(output);
  }
  for (const Wiring::Step& step : wiring.steps) {
    for (const auto& [written, meant] : step.references) note(meant);
  }
  for (Wiring::Step& step : wiring.steps) {
    for (std::int64_t result = 0; result <= last_read[{step.layer->name, step.call}]; ++result) {
      step.result_names.push_back(name({step.layer->name, step.call, result}));
    }
  }
}

}  // namespace

Wiring wire(const SourceLayer& model, int version) {
  Wiring wiring = model.role == sequential ? wire_sequential(model) : FunctionalWirer(model, version).finish();
  name_results(wiring);
  return wiring;
}

}  // namespace tercet::keras
