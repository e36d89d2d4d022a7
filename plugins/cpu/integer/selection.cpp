// Picks the kernel of a layer on codes, and has the light ones: Quantize, Dequantize and MaxPool.
#include <algorithm>

#include "plugins/cpu/integer/integer.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet::cpu {
namespace {

/// The scale and the zero point, which may be computed.
class StepOperands {
 public:
  explicit StepOperands(Planner& planner)
      : scale_(planner.input(1).address), zero_(planner.input(2).address), is_signed_(planner.input(2).type == i8) {}

  CodeStep read(const Frame& frame) const {
    return {*frame.at(scale_), is_signed_ ? *frame.at<std::int8_t>(zero_) : *frame.at<std::uint8_t>(zero_), is_signed_};
  }
  void describe(RowKernel& kernel) const {
    kernel.side_inputs.insert(kernel.side_inputs.end(), {scale_.buffer, zero_.buffer});
  }

 private:
  Address scale_;
  Address zero_;
  bool is_signed_;
};

void plan_quantize(Planner& planner) {
  const Layout layout = Layout::dense(planner.input(0).order());
  const View x = planner.arranged(planner.input(0), layout);
  const StepOperands operands(planner);
  RowKernel kernel{.rows = x.size(),
                   .output = planner.output(layout).address,
                   .row_bytes = 1,
                   .dense = true,
                   .input = x.address,
                   .reach = [](Span elements) { return elements; },
                   .cycles = 3 * static_cast<double>(ceil_div(x.size(), vector_unit().lanes))};
  kernel.run = [operands, from = x.address, to = kernel.output](const Frame& frame, Span elements, int) {
    quantize_floats(frame.at(from) + elements.begin, frame.at<std::uint8_t>(to) + elements.begin, elements.size(),
                    operands.read(frame));
  };
  operands.describe(kernel);
  planner.add_step("quantize", std::move(kernel));
}

void plan_dequantize(Planner& planner) {
  constexpr Index block_elements = 4096;
  const Order order = planner.input(0).order();
  const View x = planner.arranged(planner.input(0), Layout::dense(order));
  const StepOperands operands(planner);
  const Destination out(planner, Layout::matrix(order), false);
  const Index columns = order.empty() ? 1 : x.shape[order.back()];
  RowKernel kernel = out.describe_rows(x.size() / columns);
  kernel.input = x.address;
  kernel.reach = [columns](Span rows) { return floats_holding({rows.begin * columns, rows.end * columns}); };
  kernel.cycles += 2 * static_cast<double>(ceil_div(x.size(), vector_unit().lanes));
  kernel.run = [=, from = x.address](const Frame& frame, Span rows, int) {
    const Index blocks = std::min(ceil_div(rows.size() * columns, block_elements), rows.size());
    for (Index index = 0; index < blocks; ++index) {
      const Span block = rows.part(index, blocks);
      const Index together = out.stride() == columns ? block.size() : 1;
      for (Index row = block.begin; row < block.end; row += together) {
        dequantize_codes(frame.at<std::uint8_t>(from) + row * columns, out.at(frame, row, 0), together * columns,
                         operands.read(frame));
      }
      out.complete(frame, block.begin, 0, block.size(), columns);
    }
  };
  operands.describe(kernel);
  planner.add_step("dequantize", std::move(kernel));
}

struct CodePool {
  View x;
  View out;
  Window window;
  std::vector<TapRange> columns{};

  void operator()(const Frame& frame, Span rows, int /*worker*/) const {
    for (Index row = rows.begin; row < rows.end; ++row)
      pool_line(frame, row / window.output[0], row % window.output[0]);
  }

  void pool_line(const Frame& frame, Index image, Index line) const {
    const auto offset = [&](std::size_t axis, Index position, const TapRange& taps) {
      return (position * window.strides[axis] - window.pads_begin[axis] + taps.first * window.dilations[axis]) *
             x.strides[axis + 2];
    };
    const TapRange lines = window.taps_at(0, line);
    const std::uint8_t* const from = frame.at<std::uint8_t>(x.address) + image * x.strides[0] + offset(0, line, lines);
    std::uint8_t* const to = frame.at<std::uint8_t>(out.address) + image * out.strides[0] + line * out.strides[2];
    // Neighbours with the same taps, as all are away from the edges, go to the kernel together.
    for (Index first = 0, end = 0; first < window.output[1]; first = end) {
      const TapRange& taps = columns[first];
      while (end < window.output[1] && columns[end] == taps) ++end;
      pool_codes({from + offset(1, first, taps), lines.end - lines.first, x.strides[2] * window.dilations[0],
                  taps.end - taps.first, x.strides[3] * window.dilations[1], x.shape[1], end - first,
                  x.strides[3] * window.strides[1], to + first * out.strides[3], out.strides[3], x.type == i8});
    }
  }
};

void plan_max_pool(Planner& planner) {
  const Order order = channels_last(4);
  CodePool pool{channels_last_input(planner), planner.output(Layout::matrix(order)),
                resolve_window(ops::MaxPool, planner.operands())};
  const Shape& shape = pool.out.shape;
  for (Index pixel = 0; pixel < shape[3]; ++pixel) pool.columns.push_back(pool.window.taps_at(1, pixel));
  const Index taps = std::min(element_count(pool.window.kernel), element_count(pool.window.input));
  RowKernel kernel{.rows = shape[0] * shape[2],
                   .output = pool.out.address,
                   .row_bytes = shape[1] * shape[3],
                   .dense = pool.out.is_dense(order),
                   .run = pool,
                   .cycles = static_cast<double>(pool.out.size() * (taps + 2)) / 48};
  describe_code_lines(kernel, pool.x, pool.window);
  planner.add_step("int8_max_pool", std::move(kernel), 0, 2 * shape[3] * sizeof(TapRange));
}

}  // namespace

std::optional<Kernel> select_integer(const Node& node, const Compilation& compilation) {
  if (node.is(ops::IntegerProduct) && node.inputs[1].known() && node.inputs[3].known()) {
    return is_depthwise(node.inputs[1].known().shape()) ? integer_depthwise(node, compilation)
                                                        : integer_matrices(node, compilation);
  }
  const Value result = node.output();
  if (node.is(ops::MaxPool) && result.rank() == 4 && !compilation.readers.is_used(node.output(1))) {
    if (result.type() == u8 || result.type() == i8) return Kernel{plan_max_pool};
  }
  if (!node.is(ops::Quantize) && !node.is(ops::Dequantize)) return std::nullopt;
  if (!has_scalar_step(node)) return std::nullopt;
  return node.is(ops::Quantize) ? Kernel{plan_quantize} : Kernel{plan_dequantize, true};
}

}  // namespace tercet::cpu
