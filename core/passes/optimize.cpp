#include "core/passes/bodies.hpp"
#include "core/passes/constant_folding.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "core/passes/rules/rules.hpp"
#include "core/passes/sweep.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

using namespace passes;

constexpr int max_closing_sweeps = 3;

/// The rules that every sweep has, followed by these.
Stage stage_with(std::initializer_list<Rules> groups) {
  Stage stage;
  const auto add = [&](const Rules& rules) { stage.rules.insert(stage.rules.end(), rules.begin(), rules.end()); };
  for (const auto group : {no_op_rules, quantization_rules, arithmetic_rules, reshape_rules, transpose_merging_rules})
    add(group());
  for (const Rules& rules : groups) add(rules);
  return stage;
}

Draft advance(const Draft& draft, std::initializer_list<Rules> groups) {
  return sweep(draft.graph, draft.homes, stage_with(groups));
}

std::size_t count_transposes(const Draft& draft, std::size_t min_uses) {
  const std::vector<std::size_t> uses = count_uses(draft.graph);
  std::size_t count = 0;
  for (const Node* node : draft.graph.nodes()) {
    if (node->is(ops::Transpose) && uses[node->output().id()] >= min_uses) ++count;
  }
  return count;
}

/// Whether sinking a Transpose into each of several branches pays shows only at their ends, so it is tried.
Draft sink_shared_transposes(Draft draft) {
  if (count_transposes(draft, 2) == 0) return draft;
  Draft trial = advance(draft, {shared_transpose_sinking_rules(), scale_chain_rules()});
  return count_transposes(trial, 1) < count_transposes(draft, 1) ? std::move(trial) : std::move(draft);
}

/// Whether a Transpose feeds a convolution or a pool that is not the first.
bool has_inner_transposes(const Graph& graph) {
  std::vector<bool> follows_window(graph.nodes().size());
  for (const Node* node : graph.nodes()) {
    const bool is_window = is_one_of(*node, convolution_ops()) || is_one_of(*node, {&ops::MaxPool, &ops::AvgPool});
    if (is_window && node->inputs[0].node->is(ops::Transpose) && follows_window[node->inputs[0].node->index])
      return true;
    follows_window[node->index] = is_window || std::ranges::any_of(node->inputs, [&](Value input) -> bool {
                                    return follows_window[input.node->index];
                                  });
  }
  return false;
}

/// Tries what may add Transposes, or change layers, in order to reach those that it cancels.
Draft sink_inner_transposes(Draft draft) {
  if (!has_inner_transposes(draft.graph)) return draft;
  const Draft eager = advance(
      draft, {shared_transpose_sinking_rules(), channels_last_sinking_rules(), eager_transpose_sinking_rules()});
  Draft trial = advance(eager, {transpose_sinking_rules(), scale_chain_rules()});
  return count_transposes(trial, 1) < count_transposes(draft, 1) ? std::move(trial) : std::move(draft);
}

Graph simplify(const Graph& graph) {
  Stage first = stage_with({});
  first.keeps_transposed_weights = true;
  Draft draft = sweep(graph, graph.nodes(), first);
  // Composite ops are recognised before their pieces are moved, or folded into their neighbours.
  draft = advance(
      draft, {activation_rules(), leaky_rules(), layer_norm_rules(), attention_rules(), channels_last_opening_rules()});
  draft = sink_shared_transposes(advance(draft, {transpose_sinking_rules(), scale_chain_rules()}));
  draft = sink_inner_transposes(std::move(draft));
  // Each chain of scales is by now one scale, so weights are rewritten once.
  for (int count = 0; count < max_closing_sweeps && (count == 0 || draft.patched); ++count) {
    draft = advance(
        draft, {activation_rules(), layer_norm_rules(), transpose_sinking_rules(), scale_chain_rules(), weight_rules(),
                channels_last_closing_rules(), enlargement_rules(), picture_rules(), pad_rules()});
  }
  return finish(draft, graph);
}

Graph optimize_outside_bodies(const Graph& graph) {
  const std::optional<Graph> quantized = recognize_quantization(graph);
  return simplify(quantized ? *quantized : graph);
}

Graph optimize_with_bodies(const Graph& graph) {
  std::optional<Graph> inlined = inline_decided_branches(graph);
  Graph result = optimize_outside_bodies(inlined ? *inlined : graph);
  // Folding can decide more conditions.
  inlined = inline_decided_branches(result);
  if (inlined) result = optimize_outside_bodies(*inlined);
  return contains_bodies(result) ? specialize_bodies(result, optimize_with_bodies) : std::move(result);
}

}  // namespace

Graph optimize(const Graph& graph) {
  return within_budget_for(graph, [&] { return optimize_with_bodies(graph); });
}

}  // namespace tercet
