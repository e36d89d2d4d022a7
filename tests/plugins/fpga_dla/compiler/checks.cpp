#include "tests/plugins/fpga_dla/compiler/checks.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/passes/binary_weights.hpp"
#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/axes.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test::overlay {
namespace {

using namespace fpga;

/// Veltkamp's splitting of an f32, which leaves so many bits of its mantissa.
Value narrowed(const Builder& build, Value x, int mantissa_bits) {
  const Value scaled = build(ops::Multiply, {x, build.scalar(f32, (1 << (23 - mantissa_bits)) + 1)});
  return build(ops::Subtract, {scaled, build(ops::Subtract, {scaled, x})});
}

/// The graph with every input, constant and result rounded to f16, or to a narrower format.
Graph rounded(const Graph& graph, int mantissa_bits) {
  passes::GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    Value value = copy.copy(*node).output();
    if (value.type() != f32) continue;
    const Builder build(copy.graph(), node->layers);
    if (mantissa_bits < 10) value = narrowed(build, value, mantissa_bits);
    copy.bind(node->output(), build.convert(build.convert(value, f16), f32));
  }
  return copy.finish();
}

double distance(const Tensor& a, const Tensor& b) {
  const Reals x = to_reals(a);
  const Reals y = to_reals(b);
  double sum = 0;
  for (std::size_t index = 0; index < x.size(); ++index) sum += (x[index] - y[index]) * (x[index] - y[index]);
  return std::sqrt(sum);
}

enum Space : std::uint8_t { buffer, data, slots, biases, table };

/// From the first to the last place that a loop nest touches. In a ring it may pass the end.
struct Reach {
  Space space;
  std::int64_t low;
  std::int64_t high;
  bool writes;
};

Reach reach(Space space, bool writes, std::int64_t start,
            std::initializer_list<std::pair<std::int64_t, std::int64_t>> loops) {
  Reach result{space, start, start, writes};
  for (const auto& [count, stride] : loops) (stride < 0 ? result.low : result.high) += (count - 1) * stride;
  return result;
}

int feature_units(const Architecture& architecture) { return architecture.feature_bytes() / architecture.unit_bytes(); }

std::vector<Reach> reaches_of(const Architecture& architecture, const Load& load) {
  const std::int64_t words = load.planes * load.rows * load.words;
  std::vector<Reach> all;
  if (load.from_data) {
    all.push_back(reach(data, false, load.source,
                        {{load.planes, load.source_plane_stride},
                         {load.rows, load.source_row_stride},
                         {load.words * feature_units(architecture), 1}}));
  }
  switch (load.target) {
    case Target::features:
      all.push_back(reach(
          buffer, true, load.destination,
          {{load.planes, load.destination_plane_stride}, {load.rows, load.destination_row_stride}, {load.words, 1}}));
      break;
    case Target::biases:
      all.push_back(reach(biases, true, load.destination, {{words / architecture.bias_words(), 1}}));
      break;
    case Target::table: all.push_back(reach(table, true, 0, {})); break;
    default:
      all.push_back(
          reach(slots, true, architecture.tile_slots * load.destination,
                {{load.target == Target::filters ? words * architecture.filters_per_word() / architecture.c_vec : words,
                  1}}));
  }
  return all;
}

std::vector<Reach> reaches_of(const Architecture& architecture, const Compute& c) {
  // The limits keep reads inside the rows and columns that start where y and x are zero.
  const std::int64_t row =
      c.y_step > 0 ? c.input_row_stride / c.y_step : c.tap_row_stride / std::max<std::int64_t>(c.tap_y_step, 1);
  const std::int64_t column = c.x_limit > 1 ? 1 : 0;
  std::vector<Reach> all;
  if (c.permute_words != 0) {
    // What a row reads beyond its axis is masked.
    const std::int64_t group = c.height > 1 ? c.width : 0;
    all.push_back(reach(buffer, false, c.input,
                        {{c.blocks, c.input_block_stride},
                         {c.images, c.input_image_stride},
                         {(c.height - 1) * group + c.permute_lanes, c.input_column_stride}}));
  } else if (c.mode == Mode::vector) {
    all.push_back(reach(
        buffer, false, c.input,
        {{c.blocks, c.input_block_stride}, {c.images, c.input_image_stride}, {c.x_limit, c.input_column_stride}}));
  } else if (c.x_step != 0 || c.y_step != 0 || c.x_start != 0 || c.y_start != 0 || c.steps() > 1) {
    all.push_back(reach(buffer, false, c.input - c.y_start * row - c.x_start * column,
                        {{c.blocks, c.input_block_stride},
                         {c.images, c.input_image_stride},
                         {c.depth, c.depth_stride},
                         {c.y_limit, row},
                         {c.x_limit, column}}));
  } else {
    all.push_back(reach(buffer, false, c.input,
                        {{c.blocks, c.input_block_stride},
                         {c.images, c.input_image_stride},
                         {c.height, c.input_row_stride},
                         {c.width, c.input_column_stride}}));
  }
  if (c.eltwise != Eltwise::bypass) {
    all.push_back(reach(buffer, false, c.operand,
                        {{c.blocks, c.operand_block_stride},
                         {c.images, c.operand_image_stride},
                         {c.height, c.operand_row_stride},
                         {c.width, c.operand_column_stride}}));
  }
  const std::int64_t words = c.permute_words != 0 ? c.permute_words : c.width;
  const std::int64_t groups = c.pool == Pool::bypass ? words : ceil_div(c.width, c.pool_span);
  all.push_back(reach(c.to_memory ? data : buffer, true, c.output,
                      {{c.blocks, c.output_block_stride},
                       {c.images, c.output_image_stride},
                       {c.height, c.output_row_stride},
                       {groups, c.output_column_stride}}));
  if (c.mode != Mode::maximum) {
    all.push_back(reach(slots, false, architecture.tile_slots * c.filter_line,
                        {{c.blocks * c.steps() * (c.spreads_over_slots() ? architecture.tile_slots : 1), 1}}));
  }
  if (c.mode != Mode::maximum || c.activation == Activation::slope)
    all.push_back(reach(biases, false, c.bias_entry, {{c.blocks, 1}}));
  if (c.activation == Activation::table) all.push_back(reach(table, false, 0, {}));
  return all;
}

bool conflict(const Architecture& architecture, const Reach& a, const Reach& b) {
  if (a.space != b.space || (!a.writes && !b.writes)) return false;
  const std::int64_t ring = a.space == slots    ? architecture.filter_slots()
                            : a.space == biases ? architecture.bias_entries
                                                : 0;
  return std::ranges::any_of(Ints{-ring, 0, ring},
                             [&](std::int64_t turn) { return a.low + turn <= b.high && b.low <= a.high + turn; });
}

}  // namespace

std::string image_folder(std::string_view name) {
  const std::filesystem::path tests = TERCET_TEST_IMAGES;
  return std::filesystem::exists(tests / name) ? tests / name : tests / "../../../../bitstreams" / name;
}

Architecture architecture_of(std::string_view image) { return read_architecture(image_folder(image)); }

std::shared_ptr<const fpga::Program> program_of(const Graph& graph, std::string_view image) {
  std::vector<const TensorInfo*> sizes;
  for (const Node* node : graph.nodes()) {
    for (const TensorInfo& output : node->outputs) sizes.push_back(&output);
  }
  return Network(architecture_of(image), graph).program(sizes);
}

Draw net_for(std::string_view image, unsigned seed, Value (*build)(Draw&)) {
  Draw net(seed);
  net.output(build(net));
  std::vector<BinarizedLayer> layers;
  if (architecture_of(image).is_binary()) net.graph = passes::binarize_weights(net.graph, {}, layers);
  return net;
}

bool has_blocks_for(const Net& net, std::string_view image) {
  return architecture_of(image).has_norm || count_of(net.graph, ops::LRN) == 0;
}

testing::AssertionResult is_accurate(const std::vector<Tensor>& outputs, const Net& net, int mantissa_bits) {
  const std::vector<Tensor> exact = outputs_of(net.graph, net.inputs);
  const std::vector<Tensor> coarse = outputs_of(rounded(net.graph, mantissa_bits), net.inputs);
  for (std::size_t index = 0; index < exact.size(); ++index) {
    if (outputs[index].shape() != exact[index].shape())
      return testing::AssertionFailure() << "output " << index << " has another shape";
    const double error = distance(outputs[index], exact[index]);
    double yardstick = distance(coarse[index], exact[index]);
    // Rounding can spare a few elements by luck. They are held to a rounding step of the values near 1 around them.
    const Reals elements = to_reals(exact[index]);
    const auto distinct = static_cast<double>(std::set(elements.begin(), elements.end()).size());
    if (distinct < 100) yardstick = std::max(yardstick, std::sqrt(elements.size()) / (1 << mantissa_bits));
    if (!(error <= 3 * yardstick)) {
      return testing::AssertionFailure() << "output " << index << " of shape " << to_string(exact[index].shape())
                                         << " is off by " << error << ", and rounding costs " << yardstick << ": "
                                         << ops_of(net.graph);
    }
  }
  return testing::AssertionSuccess();
}

std::vector<Tensor> run_on(const Net& net, std::string_view image, std::string_view device) {
  passes::GraphCopy copy(net.graph);
  for (const Node* node : net.graph.nodes()) copy.copy(*node);
  return run_graph(copy.finish(), net.inputs, device, {.optimize = false, .image = image_folder(image)});
}

testing::AssertionResult waits_where_needed(const Architecture& architecture, const fpga::Program& program) {
  // For each kind, what its latest instruction touches, as long as that may still be running.
  std::array<std::vector<Reach>, 2> running;
  for (std::size_t index = 0; index < program.instructions.size(); ++index) {
    const Instruction& next = program.instructions[index];
    std::vector<Reach>& other = running[!next.is_compute];
    if (next.wait) other.clear();
    running[next.is_compute] =
        next.is_compute ? reaches_of(architecture, next.compute) : reaches_of(architecture, next.load);
    for (const Reach& own : running[next.is_compute]) {
      const std::int64_t size =
          own.space == buffer ? architecture.buffer_words : program.data_bytes / architecture.unit_bytes();
      if (own.space <= data && (own.low < 0 || own.high >= size)) {
        return testing::AssertionFailure() << "instruction " << index << " leaves space " << +own.space;
      }
      if (std::ranges::any_of(other, [&](const Reach& each) { return conflict(architecture, own, each); })) {
        return testing::AssertionFailure() << "instruction " << index << " needs a wait for space " << +own.space;
      }
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult compiles_well(const Net& net, std::string_view image) {
  const Architecture architecture = architecture_of(image);
  try {
    testing::AssertionResult waits = waits_where_needed(architecture, *program_of(net.graph, image));
    if (!waits) return waits << ": " << ops_of(net.graph);
    return is_accurate(run_on(net, image), net, architecture.mantissa_bits);
  } catch (const Error& error) {
    return testing::AssertionFailure() << error.what();
  }
}

}  // namespace tercet::test::overlay
