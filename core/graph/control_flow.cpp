#include "tercet/plugin/control_flow.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/graph/bodies.hpp"
#include "core/graph/branch_check.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet {
namespace {

/// How many nodes of shape arithmetic a body repeats to keep one captured value known.
constexpr int max_copied_nodes = 64;

// The drafts that are open on this thread, and those of them that hide sizes.
thread_local int open_drafts = 0;
thread_local int hiding_drafts = 0;

/// A finished branch, or why there is none.
struct Branch {
  Body body{};
  std::vector<Value> inputs{};
  std::exception_ptr error{};

  std::int64_t total_rank() const {
    std::int64_t total = 0;
    for (const GraphPort& output : body->outputs()) total += output.value.rank();
    return total;
  }
};

Branch try_branch(const BranchFunction& function, bool hides_sizes) {
  try {
    BodyDraft draft(hides_sizes);
    const std::vector<Value> outputs = function(draft);
    return {draft.finish(outputs), draft.captured()};
  } catch (const Error&) {
    return {.error = std::current_exception()};
  }
}

/// A branch that the present sizes do not suit may be there for others. Inside such a second try there is only
/// one try, or time would double with each level.
Branch build_branch(const BranchFunction& function, bool is_certain) {
  const bool is_second_try = hiding_drafts > 0;
  Branch branch = try_branch(function, is_second_try && !is_certain);
  if (branch.body || is_certain || is_second_try) return branch;
  Branch general = try_branch(function, true);
  return general.body ? general : branch;
}

Value as_condition(const LayerBuilder& build, Value x) { return build.as_scalar(build.convert(x, boolean)); }

}  // namespace

BodyDraft::BodyDraft(bool hides_sizes) : hides_sizes_(hides_sizes) {
  if (open_drafts == max_nesting) fail("branches and loops are nested past the limit of {} levels", max_nesting);
  ++open_drafts;
  hiding_drafts += hides_sizes_ ? 1 : 0;
}

BodyDraft::~BodyDraft() {
  --open_drafts;
  hiding_drafts -= hides_sizes_ ? 1 : 0;
}

Value BodyDraft::capture(Value outer) {
  int copies_left = max_copied_nodes;
  return capture(outer, copies_left);
}

Value BodyDraft::capture(Value outer, int& copies_left) {
  if (const auto found = images_.find(outer.id()); found != images_.end()) return found->second;
  const Node& node = *outer.node;
  const bool is_arithmetic = (outer.known() || !outer.info().partial_value.empty()) && !node.is(ops::Parameter) &&
                             !has_bodies(*node.op) && copies_left-- > 0;
  if (node.is(ops::Constant) || is_arithmetic) {
    std::vector<Value> inputs = node.inputs;
    for (Value& input : inputs) input = capture(input, copies_left);
    return images_[outer.id()] = graph_.add_copy(node, std::move(inputs)).output(outer.port);
  }
  captured_.push_back(outer);
  return images_[outer.id()] =
             graph_.add_input({node.name()}, {outer.type(), hides_sizes_ ? PartialShape(outer.rank()) : outer.shape()});
}

Body BodyDraft::finish(const std::vector<Value>& outputs) {
  for (const Value output : outputs) graph_.add_output({output.node->name()}, output);
  return std::make_shared<const Graph>(std::move(graph_));
}

std::vector<Value> add_if(Graph& graph, const Layers& layers, Value condition, const BranchFunction& then_branch,
                          const BranchFunction& else_branch) {
  const bool is_constant = condition.node->is(ops::Constant);
  condition = as_condition({graph, layers}, condition);
  // Index 0 is the then branch.
  std::optional<std::size_t> chosen;
  if (condition.known()) chosen = is_true(condition.known()) ? 0 : 1;
  std::array<Branch, 2> branches;
  for (const std::size_t side : {0, 1}) {
    if (is_constant && chosen != side) continue;
    branches[side] = build_branch(side == 0 ? then_branch : else_branch, chosen == side);
  }
  for (const std::size_t side : {0, 1}) {
    if (branches[side].error && chosen.value_or(side) == side) std::rethrow_exception(branches[side].error);
  }

  const auto rank_of = [](const GraphPort& output) { return output.value.rank(); };
  if (branches[0].body && branches[1].body) {
    const auto& [then_outputs, else_outputs] = std::tie(branches[0].body->outputs(), branches[1].body->outputs());
    if (then_outputs.size() != else_outputs.size() ||
        std::ranges::equal(then_outputs, else_outputs, {}, rank_of, rank_of)) {
      std::vector<Value> inputs{condition};
      for (const Branch& branch : branches) inputs.insert(inputs.end(), branch.inputs.begin(), branch.inputs.end());
      return outputs_of(graph.add(ops::If, std::move(inputs),
                                  {{"then_body", branches[0].body}, {"else_body", branches[1].body}}, layers));
    }
  }

  if (!chosen) chosen = branches[1].total_rank() < branches[0].total_rank() ? 1 : 0;
  std::vector<Value> outputs = inline_body(graph, *branches[*chosen].body, branches[*chosen].inputs);
  if (is_constant) return outputs;
  const Value check = add_branch_check(graph, layers.at(0), condition, *chosen == 0);
  for (Value& output : outputs) output = behind_check(graph, output, check);
  return outputs;
}

std::vector<Value> add_loop(Graph& graph, const Layers& layers, Value trip_count, Value condition,
                            const std::vector<Value>& initial, const StepFunction& step) {
  const LayerBuilder build(graph, layers);
  std::vector<Value> inputs{trip_count ? build.as_scalar(build.convert(trip_count, i64)) : build.integer(-1),
                            condition ? as_condition(build, condition) : build.scalar(boolean, 1)};
  inputs.insert(inputs.end(), initial.begin(), initial.end());

  BodyDraft draft;
  const Value iteration = draft.graph().add_input({"iteration"}, {i64});
  std::vector<Value> carried = initial;
  for (Value& value : carried) value = draft.graph().add_input({value.node->name()}, {value.type(), value.shape()});
  const LoopStep result = step(draft, iteration, carried);
  if (result.carried.size() != initial.size()) {
    fail("the body takes {} carried values, but gives {}", initial.size(), result.carried.size());
  }
  const LayerBuilder inside(draft.graph(), layers);
  std::vector<Value> outputs{result.goes_on ? as_condition(inside, result.goes_on) : inside.scalar(boolean, 1)};
  outputs.insert(outputs.end(), result.carried.begin(), result.carried.end());
  outputs.insert(outputs.end(), result.pieces.begin(), result.pieces.end());
  inputs.insert(inputs.end(), draft.captured().begin(), draft.captured().end());
  const Attributes attributes{{"body", draft.finish(outputs)}, {"carried", std::ssize(initial)}};
  return outputs_of(add_fitted(graph, ops::Loop, std::move(inputs), attributes, layers));
}

std::vector<Value> outputs_of(const Node& node) {
  std::vector<Value> outputs(node.outputs.size());
  for (std::size_t port = 0; port < outputs.size(); ++port) outputs[port] = node.output(port);
  return outputs;
}

}  // namespace tercet
