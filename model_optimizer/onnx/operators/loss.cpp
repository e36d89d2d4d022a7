// Losses, which also score a model on labelled data.
#include "model_optimizer/onnx/operators.hpp"

namespace tercet::onnx {
namespace {

/// `logs` is [batch, classes, ...], and the labels lack its axis of classes.
Value negative_log_likelihood(const Layer& layer, Value logs) {
  const LayerBuilder& build = layer.build;
  if (logs.rank() < 2) fail("the input needs a batch and classes, but has shape {}", to_string(logs.shape()));
  Value labels = build.convert(layer.input(1), i64);
  const Value is_ignored = layer.has("ignore_index")
                               ? build(ops::Equal, {labels, build.integer(layer.integer("ignore_index"))})
                               : build.filled(build.shape_of(labels), boolean, 0);
  labels = build.select(is_ignored, 0.0, labels);
  const Value picked =
      build.squeeze(build(ops::GatherElements, {logs, build.unsqueeze(labels, {1})}, {{"axis", 1}}), {1});
  const Value given = layer.optional_input(2);
  const Value weights = given ? build.gather(build.widen(given), labels, 0) : build.scalar(logs.type(), 1);
  const Value losses = build.select(is_ignored, 0.0, build(ops::Negative, {build.multiply(picked, weights)}));

  const std::string reduction = layer.text("reduction", "mean");
  const auto sum = [&](Value x) { return build.reduce(ops::ReduceSum, x, axis_range(0, x.rank()), false); };
  Value result = reduction == "none" ? losses : sum(losses);
  if (reduction == "mean") result = build.divide(result, sum(build.select(is_ignored, 0.0, weights)));
  return build.convert(result, layer.input(0).type());
}

Outputs likelihood_loss(const Layer& layer) {
  return {negative_log_likelihood(layer, layer.build.widen(layer.input(0)))};
}

Outputs cross_entropy_loss(const Layer& layer) {
  const Value logs = layer.build(ops::LogSoftmax, {layer.build.widen(layer.input(0))}, {{"axis", 1}});
  return {negative_log_likelihood(layer, logs), layer.build.convert(logs, layer.input(0).type())};
}

constexpr Operator operators[] = {
    {"NegativeLogLikelihoodLoss", likelihood_loss, 3, "ignore_index reduction=none|sum|mean"},
    {"SoftmaxCrossEntropyLoss", cross_entropy_loss, 3, "ignore_index reduction=none|sum|mean"},
};

}  // namespace

Operators loss_operators() { return operators; }

}  // namespace tercet::onnx
