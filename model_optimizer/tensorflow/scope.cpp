#include "model_optimizer/tensorflow/scope.hpp"

#include <algorithm>
#include <unordered_set>

namespace tercet::tensorflow {
namespace {

constexpr int max_depth = 100;

/// Thrown past a limit. It is no `Error`, so that it ends the translation and is not taken for one layer's refusal.
struct PastLimit : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// These hand on their first input, on each of their outputs.
bool hands_on(std::string_view op) {
  return is_among(op, "Identity StopGradient PlaceholderWithDefault Switch RefSwitch Enter RefEnter LoopCond");
}

bool is_variable(std::string_view op) { return is_among(op, "VarHandleOp Variable VariableV2"); }
bool is_call(std::string_view op) { return is_among(op, "PartitionedCall StatefulPartitionedCall"); }
bool is_choice(std::string_view op) { return is_among(op, "If StatelessIf Case StatelessCase"); }
bool is_while(std::string_view op) { return is_among(op, "While StatelessWhile"); }

const Regions& regions_of(Translation& translation, const SourceGraph& source) {
  const auto found = translation.regions.find(&source);
  return found != translation.regions.end() ? found->second : translation.regions[&source] = find_regions(source);
}

std::string reason_against(std::string_view op) {
  if (op.starts_with("PyFunc") || op == "EagerPyFunc") return "it calls Python; write that step with TensorFlow's ops";
  if (op == "XlaCallModule") return "it holds compiled StableHLO; export the model without native serialization";
  if (op.starts_with("Random"))
    return "a model that draws random numbers is not supported; export it with training=False";
  if (op.starts_with("Decode") || op.starts_with("Parse") || op.starts_with("Iterator")) {
    return "it reads the input; cut the model behind it with --input";
  }
  return {};
}

}  // namespace

Scope::Scope(Translation& translation, const SourceGraph& source, Graph& graph, UnsupportedLayers& refusals,
             std::string prefix, int depth)
    : translation_(translation),
      source_(source),
      regions_(regions_of(translation, source)),
      graph_(graph),
      refusals_(refusals),
      prefix_(std::move(prefix)),
      depth_(depth) {
  if (depth > max_depth)
    throw PastLimit("functions are nested past the limit of " + std::to_string(max_depth) + " levels");
}

/// Depth first, with a stack of its own, since a chain can be a million layers long.
Items Scope::evaluate(const std::vector<Port>& ports) {
  std::vector<Port> stack(ports.rbegin(), ports.rend());
  std::unordered_set<std::size_t> waiting;
  while (!stack.empty()) {
    const Port port = stack.back();
    if (find(port)) {
      stack.pop_back();
      continue;
    }
    std::vector<Port> missing = needs(port.node);
    std::erase_if(missing, [&](Port need) { return find(need).has_value(); });
    waiting.insert(port.node);
    for (const Port need : missing) {
      if (!waiting.contains(need.node)) continue;
      fail("{} is part of a cycle: it depends on its own output", describe_layer(source_[need].name, source_[need].op));
    }
    if (missing.empty()) translate(port.node);
    stack.insert(stack.end(), missing.rbegin(), missing.rend());
  }
  Items items;
  for (const Port port : ports) items.push_back(*find(port));
  return items;
}

std::optional<Item> Scope::find(Port port) {
  if (const auto given = given_.find(port); given != given_.end()) return given->second;
  if (const auto done = results_.find(port.node); done != results_.end()) {
    if (port.index < done->second.size()) return done->second[port.index];
    Item absent;
    if (!done->second.empty())
      absent.left_out = "output " + std::to_string(port.index) + " of '" + source_[port].name + "'";
    return absent;
  }
  const std::optional<Item> outer = outer_ != nullptr ? outer_->find(port) : std::nullopt;
  return outer && body_ != nullptr ? given_[port] = capture(*body_, *outer) : outer;
}

std::vector<Port> Scope::needs(std::size_t index) {
  const SourceNode& node = source_.nodes[index];
  if (const auto member = regions_.conds.find(index); member != regions_.conds.end()) {
    const auto& [cond, place] = member->second;
    if (!find(cond->predicate)) return {cond->predicate};
    if (const std::optional<std::size_t> side = constant_side(*cond)) return {cond->results[*side][place]};
    std::vector<Port> ports = cond->entries;
    ports.push_back(cond->predicate);
    return ports;
  }
  if (node.op == "Exit" && regions_.loops.contains(index)) return regions_.loops.at(index).first->entries;
  if (node.op == "Merge") return {};
  return hands_on(node.op) ? std::vector{node.input(0)} : node.inputs;
}

bool Scope::is_supported(std::size_t index) const {
  const std::string& op = source_.nodes[index].op;
  if (op == "Merge" || op == "Exit")
    return op == "Merge" ? regions_.conds.contains(index) : regions_.loops.contains(index);
  return op == "Const" || op == "IdentityN" || hands_on(op) || is_variable(op) || is_call(op) || is_choice(op) ||
         is_while(op) || find_list_translation(op) != nullptr || find_translation(op) != nullptr;
}

void Scope::translate(std::size_t index) {
  if (++translation_.layer_count > max_source_layers) {
    throw PastLimit("with its functions inlined, the model is past the limit of " + std::to_string(max_source_layers) +
                    " layers");
  }
  const SourceNode& node = source_.nodes[index];
  const LayerSite site(graph_, prefix_ + node.name);
  Items inputs;
  for (const Port port : needs(index)) inputs.push_back(*find(port));
  spend_on_layer(site.name, inputs.size());
  Items results;
  try {
    if (!is_supported(index)) {
      refusals_.add(site.name, node.op, reason_against(node.op));
    } else if (std::ranges::none_of(inputs, &Item::is_refused)) {
      results = results_of(index, site, inputs);
      if (results.empty()) fail("it has no results");
    }
  } catch (const Error& error) {
    refusals_.add(site.name, node.op, cause_of(error, site.name));
  }
  for (std::size_t port = 0; port < results.size() && depth_ == 0; ++port) {
    if (results[port].value)
      graph_.add_name(results[port].value, port == 0 ? node.name : node.name + ":" + std::to_string(port));
  }
  results_[index] = std::move(results);
}

Items Scope::results_of(std::size_t index, const LayerSite& site, const Items& inputs) {
  const SourceNode& node = source_.nodes[index];
  for (const std::size_t control : node.controls) check_changes_nothing(source_.nodes[control]);
  if (hands_on(node.op)) return Items(node.op.ends_with("Switch") ? 2 : 1, inputs[0]);
  if (node.op == "IdentityN") return inputs;
  if (node.op == "Merge") return translate_cond(index, site);
  if (node.op == "Exit") return translate_frame(index, site);
  if (is_call(node.op)) return translate_call(node, site, inputs);
  if (is_choice(node.op)) return translate_choice(node, site, inputs);
  if (is_while(node.op)) return translate_while(index, site, inputs);
  if (is_variable(node.op)) return {site.constant(translation_.variables.value_of(node))};
  if (node.op == "Const") {
    if (!node.load) fail("it has no value");
    return {node.load(site)};
  }
  const TranslateList on_lists = find_list_translation(node.op);
  Operation op{site, {}, node.settings};
  for (const Item& input : inputs) {
    if (input.list && on_lists == nullptr) fail("it is not supported on a list");
    op.inputs.push_back(input.list ? Value{} : as_tensor(site, input));
  }
  if (on_lists != nullptr) return on_lists(op, inputs);
  const Values results = find_translation(node.op)(op);
  return {results.begin(), results.end()};
}

void check_changes_nothing(const SourceNode& node) {
  if (node.op.starts_with("Assign") || node.op.starts_with("ResourceScatter") || node.op.starts_with("ResourceApply")) {
    fail("'{}' changes a variable, which is not supported; pass that state as an input and an output", node.name);
  }
}

}  // namespace tercet::tensorflow
