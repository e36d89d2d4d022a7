#include <algorithm>

#include "core/graph/bodies.hpp"
#include "core/ops/common.hpp"
#include "core/ops/joined_value.hpp"
#include "core/reference/interpreter.hpp"

namespace tercet {
namespace {

/// The body must be right for every tensor that `given` stands for.
void require_taken(const GraphPort& input, const TensorInfo& given) {
  const auto takes = [](Dim size, Dim given_size) { return !size.known() || size == given_size; };
  if (input.value.type() != given.type || !std::ranges::equal(input.value.shape(), given.shape, takes)) {
    fail("its body takes '{}' as {} {}, but is given {} {}", input.names.front(), to_string(input.value.type()),
         to_string(input.value.shape()), to_string(given.type), to_string(given.shape));
  }
}

void require_bodies_take_operands(const Op& op, const Operands& operands) {
  const std::vector<BodyUse> uses = bodies_of(op, operands.attributes);
  const std::size_t count = uses.back().first_operand + uses.back().operand_count();
  if (operands.size() != count) fail("it has {} inputs, but its body needs {}", operands.size(), count);
  for (const BodyUse& use : uses) {
    for (std::size_t place = 0; place < use.operand_count(); ++place) {
      require_taken(use.body->inputs()[use.first_input + place], operands[use.first_operand + place]);
    }
  }
}

void require_condition(const TensorInfo& condition) {
  require_boolean(condition, "the condition");
  require_rank(condition, 0, "the condition");
}

Outputs if_rule(const Operands& operands) {
  require_condition(operands[0]);
  require_bodies_take_operands(ops::If, operands);
  const std::vector<GraphPort>& then_outputs = operands.attributes.body("then_body")->outputs();
  const std::vector<GraphPort>& else_outputs = operands.attributes.body("else_body")->outputs();
  if (then_outputs.size() != else_outputs.size() || then_outputs.empty()) {
    fail("its branches have {} and {} outputs", then_outputs.size(), else_outputs.size());
  }
  Outputs outputs;
  for (std::size_t port = 0; port < then_outputs.size(); ++port) {
    const TensorInfo& a = then_outputs[port].value.info();
    const TensorInfo& b = else_outputs[port].value.info();
    if (a.type != b.type || a.rank() != b.rank()) {
      fail("its branches give {} {} and {} {} as output {}", to_string(a.type), to_string(a.shape), to_string(b.type),
           to_string(b.shape), port);
    }
    const Tensor& condition = operands[0].value;
    outputs.push_back(!condition ? TensorInfo{a.type, common_shape(a.shape, b.shape)} : is_true(condition) ? a : b);
  }
  // The kernel gives all outputs or none.
  if (!std::ranges::all_of(outputs, [](const TensorInfo& output) { return static_cast<bool>(output.value); })) {
    for (TensorInfo& output : outputs) output = {output.type, output.shape};
  }
  return outputs;
}

/// Known where nothing but the trip count can end the loop.
Dim count_iterations(const Operands& operands, const Graph& body) {
  const Dim trips = single_integer(operands[0], "the trip count");
  const Tensor& starts = operands[1].value;
  const Tensor& goes_on = body.outputs().front().value.known();
  return trips.value_or(-1) >= 0 && starts && is_true(starts) && goes_on && is_true(goes_on) ? trips : Dim();
}

Outputs loop_rule(const Operands& operands) {
  const Graph& body = *operands.attributes.body("body");
  const auto carried = static_cast<std::size_t>(operands.attributes.integer("carried"));
  if (carried >= std::min(body.inputs().size(), body.outputs().size()) || body.outputs().size() < 2) {
    fail("its body has too few inputs or outputs");
  }
  if (operands[0].type != i64) fail("the trip count must be i64, not {}", to_string(operands[0].type));
  require_condition(operands[1]);
  require_condition(body.outputs().front().value.info());
  require_taken(body.inputs().front(), {i64});
  require_bodies_take_operands(ops::Loop, operands);

  Outputs outputs;
  for (std::size_t place = 1; place < body.outputs().size(); ++place) {
    const TensorInfo& result = body.outputs()[place].value.info();
    if (place <= carried) {
      require_taken(body.inputs()[place], result);
      outputs.push_back({result.type, common_shape(result.shape, operands[place + 1].shape)});
    } else {
      require_rank_between(result, 1, max_rank, "each piece of a joined output");
      outputs.push_back({result.type, result.shape});
      outputs.back().shape.front() = result.shape.front() * count_iterations(operands, body);
    }
  }
  return outputs;
}

std::vector<Tensor> run_body(const Interpreter& body, std::span<const Tensor> inputs) {
  const std::atomic<bool> never_cancelled = false;
  std::vector<LayerCounter> counters;
  return body.run({inputs, {}, never_cancelled}, counters);
}

void run_if(const KernelCall& call) {
  const BodyUse use = bodies_of(ops::If, call.attributes)[is_true(call.inputs[0]) ? 0 : 1];
  std::ranges::move(run_body({*use.body, false}, call.inputs.subspan(use.first_operand, use.operand_count())),
                    call.outputs.begin());
}

void run_loop(const KernelCall& call) {
  const Graph& graph = *call.attributes.body("body");
  const Interpreter body(graph, false);
  const auto carried = static_cast<std::size_t>(call.attributes.integer("carried"));
  const std::int64_t trips = call.inputs[0].data<std::int64_t>().front();
  std::vector<Tensor> inputs(call.inputs.begin() + 1, call.inputs.end());
  std::vector<JoinedValue> joined(call.outputs.size());
  for (std::size_t port = carried; port < joined.size(); ++port)
    joined[port].reset(graph.outputs()[port + 1].value.info());

  bool goes_on = is_true(call.inputs[1]);
  for (std::int64_t iteration = 0; goes_on && iteration != trips; ++iteration) {
    inputs.front() = Tensor::copy_of(i64, {}, &iteration);
    const std::vector<Tensor> results = run_body(body, inputs);
    goes_on = is_true(results.front());
    std::copy_n(results.begin() + 1, carried, inputs.begin() + 1);
    for (std::size_t port = carried; port < joined.size(); ++port) joined[port].append(results[port + 1]);
  }
  for (std::size_t port = 0; port < joined.size(); ++port) {
    call.outputs[port] = port < carried ? inputs[port + 1]
                                        : Tensor::copy_of(graph.outputs()[port + 1].value.type(), joined[port].shape(),
                                                          joined[port].bytes().data());
  }
}

}  // namespace

void JoinedValue::reset(const TensorInfo& piece) {
  shape_.resize(piece.shape.size());
  std::ranges::transform(piece.shape, shape_.begin(), [](Dim size) { return size.value_or(0); });
  shape_.front() = 0;
  bytes_.clear();
  has_pieces_ = false;
}

void JoinedValue::append(const Tensor& piece) {
  const Shape& shape = piece.shape();
  if (has_pieces_ && shape.front() == 0) return;
  if (shape_.front() == 0) std::copy(shape.begin() + 1, shape.end(), shape_.begin() + 1);
  if (!std::equal(shape.begin() + 1, shape.end(), shape_.begin() + 1)) {
    fail("an iteration gives shape {}, which cannot be joined to {}", to_string(shape), to_string(shape_));
  }
  has_pieces_ = true;
  shape_.front() += shape.front();
  bytes_.insert(bytes_.end(), piece.bytes().begin(), piece.bytes().end());
}

const Op ops::If({
    .name = "If",
    .version = "opset8",
    .min_inputs = 1,
    .max_inputs = any_number,
    .attributes = {{"then_body", Body(), true}, {"else_body", Body(), true}},
    .sized_by_data = true,
    .rule = if_rule,
    .kernel = run_if,
});

const Op ops::Loop({
    .name = "Loop",
    .version = "opset5",
    .min_inputs = 2,
    .max_inputs = any_number,
    .attributes = {{"body", Body(), true}, {"carried", std::int64_t{0}}},
    .sized_by_data = true,
    .rule = loop_rule,
    .kernel = run_loop,
});

}  // namespace tercet
