#include "core/graph/kernel_steps.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/plugin/numeric_ops.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/regions.hpp"

namespace tercet {
namespace {

/// A kernel may walk the other axes of a tensor that has no elements.
double extent_of(const PartialShape& shape) {
  double extent = 1;
  for (const Dim size : shape) extent *= static_cast<double>(std::max<std::int64_t>(size.value_or(1), 1));
  return extent;
}

double steps_for_elements(const Op& op, const Operands& operands, double read, double written) {
  using namespace ops;
  const auto is_one_of = [&](std::initializer_list<const Op*> kinds) { return std::ranges::count(kinds, &op) > 0; };
  const double both = read + written;
  if (is_one_of({&Gather, &GatherElements, &GatherND, &Slice, &ShapeOf})) return both - extent_of(operands[0].shape);
  if (is_one_of({&DFT, &IDFT, &GridSample, &Interpolate, &TopK, &Unique})) return both * std::log2(both);
  if (is_one_of({&MaxPool, &AvgPool})) {
    return both + written * std::min(read, extent_of(to_partial(operands.attributes.integers("kernel"))));
  }
  if (&op == &LRN) {
    const double window = std::min(read, static_cast<double>(operands.attributes.integer("size")));
    return both * window * extent_of(operands[1].shape);
  }
  if (&op == &Determinant) return both * std::sqrt(read);
  if (is_one_of({&DetectionOutput, &NonMaxSuppression, &Proposal, &PSROIPooling, &ROIPooling})) return both * both;
  // Its boxes say how many samples it takes.
  return &op == &ROIAlign ? HUGE_VAL : both;
}

}  // namespace

std::uint64_t kernel_steps(const Op& op, const Operands& operands, std::span<const TensorInfo> outputs) {
  if (std::ranges::all_of(outputs, [](const TensorInfo& output) { return element_count(output.shape) == 0; })) return 0;
  double read = 0;
  double written = 0;
  for (const TensorInfo* input : operands.inputs) read += extent_of(input->shape);
  for (const TensorInfo& output : outputs) written += extent_of(output.shape);
  double steps = steps_for_elements(op, operands, read, written);
  if (op.macs) steps += static_cast<double>(op.macs(operands, outputs.front().shape).value_or(0)) / 4;
  return static_cast<std::uint64_t>(std::min(steps, 0x1p60));
}

}  // namespace tercet
