#pragma once

#include <algorithm>
#include <optional>

#include "plugins/fpga_dla/compiler/program.hpp"
#include "plugins/fpga_dla/isa/half.hpp"

// The compiler's middle form: lowering turns layers into sweeps over storages, and scheduling turns those into
// instructions.
namespace tercet::fpga {

using Lanes = std::vector<std::uint16_t>;

inline constexpr double largest_feature = value_of(largest_half);
inline constexpr int winograd_taps = winograd_inputs - winograd_outputs + 1;

/// The nearest FP16, saturated.
inline Half half_bits(double value) { return Rounder()(std::clamp(value, -largest_feature, largest_feature)); }

/// A tensor's words, by block, then image, then position.
struct Storage {
  enum class Kind : std::uint8_t { computed, input, output, constant };

  Kind kind = Kind::computed;
  std::int64_t blocks = 1;
  std::int64_t images = 1;
  std::int64_t positions = 1;
  std::shared_ptr<const Lanes> constant;
};

/// A storage from one block on, with its positions in rows. An axis of size 1 broadcasts, the images too.
struct View {
  std::size_t storage = 0;
  std::int64_t first_block = 0;
  std::int64_t height = 1;
  std::int64_t width = 1;
};

/// The rows or the columns of a sweep. Tap t of position p reads the input at `start + p * stride + t * dilation`,
/// and the kernel at `first_tap + t * tap_step`. Neither `stride` nor `dilation` is negative.
struct Axis {
  std::int64_t count = 1;
  std::int64_t start = 0;
  std::int64_t stride = 1;
  std::int64_t taps = 1;
  std::int64_t dilation = 1;
  std::int64_t first_tap = 0;
  std::int64_t tap_step = 1;
  std::int64_t output_start = 0;
  std::int64_t output_step = 1;
  std::int64_t operand_start = 0;

  /// From the first to the last input that so many neighbouring positions read.
  std::int64_t span(std::int64_t positions = 1) const { return (positions - 1) * stride + (taps - 1) * dilation + 1; }
};

/// The weights of a grouped convolution, which are zero outside `rows` x `columns`. By default each channel is a
/// group, and every weight is 1.
struct Kernel {
  /// f32; null for ones.
  Tensor values;
  /// Channels in each group.
  std::int64_t outputs = 1;
  std::int64_t inputs = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// In elements of `values`. A channel's taps are dense.
  std::int64_t group_stride = 0;
  std::int64_t output_stride = 0;
  std::int64_t input_stride = 0;
  /// A recurrent layer's second matrix, which has the weights of the last inputs: [directions, outputs, units].
  Tensor state_values{};
};

/// What one output lane computes: `scale` times the sum by its filter, plus `bias`.
struct OutputLane {
  /// The kernel's output channel; negative for a lane that stays zero.
  std::int64_t filter = -1;
  double scale = 1;
  double bias = 0;
  /// For `Activation::slope`.
  double slope = 0;
};

/// Where a sweep writes if its axes are not those of its output, whose view then has one row.
struct Scatter {
  struct Step {
    std::int64_t blocks = 0;
    std::int64_t positions = 0;
  };

  /// A position.
  std::int64_t start = 0;
  Step block{.blocks = 1};
  Step row;
  Step column;
  /// So many make one step. It is `c_vec` for the axis that the permute block turns into lanes.
  std::int64_t row_group = 1;
  std::int64_t column_group = 1;
  /// The positions from one of the lanes that the permute block takes to the next.
  std::int64_t lane = 0;
};

/// One loop nest through the array and the crossbar, of any size. Output block b reads `depth` input blocks, from
/// `b * block_step` on.
struct Sweep {
  /// Its index in `Program::passes`.
  std::size_t pass = 0;
  /// Never `winograd` or `vector`: scheduling may choose those for `direct`.
  Mode mode = Mode::maximum;
  bool may_use_winograd = false;
  /// A binary array takes each step twice if some weights are zero, which is +1 and then -1.
  bool twice = false;

  std::int64_t blocks = 1;
  std::int64_t images = 1;
  Axis rows;
  Axis columns;
  std::int64_t depth = 1;
  std::int64_t block_step = 1;

  View input;
  std::optional<View> operand;
  View output;
  std::optional<Scatter> scatter;

  Kernel kernel;
  /// From the input view's first block on. Their `y` and `x` add to the kernel's tap.
  std::vector<Lane> input_lanes;
  std::vector<OutputLane> output_lanes;
  /// For a product that comes again in every step: the first such sweep, which alone has those three.
  std::optional<std::size_t> weights_of{};

  /// Only the fields that set up the crossbar count, and not the operand's place.
  Compute crossbar;
  /// For `Activation::table`. Equal tables are one object.
  std::shared_ptr<const Lanes> table;

  std::int64_t steps() const { return depth * rows.taps * columns.taps; }
  /// Norm and softmax run along the channels, so they need every block in one compute.
  bool needs_all_blocks() const { return crossbar.norm_window != 0 || crossbar.softmax_lanes != 0; }
  bool permutes() const { return crossbar.permute_words != 0; }
  bool has_biases() const { return mode != Mode::maximum || crossbar.activation == Activation::slope; }
  /// The columns that give one output.
  std::int64_t pool_span() const { return crossbar.pool == Pool::bypass ? 1 : crossbar.pool_span; }
  /// The rows, and the columns, that no tile may part.
  std::int64_t row_group() const { return scatter ? scatter->row_group : 1; }
  std::int64_t column_group() const { return scatter ? scatter->column_group : pool_span(); }
  /// Those of its computes in `as` mode; the slots are one block's.
  std::int64_t tap_columns(Mode as) const;
  std::int64_t filter_slots(const Architecture& architecture, Mode as) const;
  /// The words of input and operand that its smallest tile needs in the buffer.
  std::int64_t least_words() const;
};

/// The most filter slots that one block of a sweep may have, not counting that its steps may be taken twice.
std::int64_t longest_sum(const Architecture& architecture);

/// Whether the sweep can be tiled for this architecture.
bool fits(const Architecture& architecture, const Sweep& sweep);

/// Sweeps in running order, with their ports. A layout's address is still its first block in its storage.
struct LoweredGraph {
  std::vector<Storage> storages;
  std::vector<Sweep> sweeps;
  std::vector<Pass> passes;
  std::vector<ProgramInput> inputs;
  std::vector<FullLengths> full_lengths;
  std::vector<ProgramOutput> outputs;
  /// One for each port. That of an output with no layout means nothing.
  std::vector<std::size_t> input_storages;
  std::vector<std::size_t> output_storages;
};

}  // namespace tercet::fpga
