#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plugins/fpga_dla/isa/packing.hpp"
#include "tercet/plugin/graph.hpp"

// What the compiler gives for one set of sizes. Addresses and sizes of memory count bytes.
namespace tercet::fpga {

/// The sizes of a row-major tensor, seen as four axes.
struct Extent {
  std::int64_t images = 1;
  std::int64_t channels = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;

  bool operator==(const Extent&) const = default;
};

/// Which element a lane holds, relative to its word's position.
struct Lane {
  /// Negative if the lane is unused.
  std::int64_t channel = -1;
  std::int64_t y = 0;
  std::int64_t x = 0;

  bool operator==(const Lane&) const = default;
};

/// Where a host tensor lies in a job's data, as features. The word of block b, image n, row i and column j lies
/// `((b * extent.images + n) * rows + i) * columns + j` words after `address`. With `lane = lanes[b * c_vec + k]`, its
/// lane k is the element `(n, lane.channel, i * row_step + lane.y, j * column_step + lane.x)`. A lane that is unused,
/// or outside the extent, must be +0 in an input and means nothing in an output.
struct Layout {
  Extent extent;
  std::int64_t address = 0;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t row_step = 1;
  std::int64_t column_step = 1;
  /// `c_vec` for each block.
  std::vector<Lane> lanes;
  /// The host's tensor has its axes in the order images, height, width, channels.
  bool is_channels_last = false;
  /// In the host's elements, if the images are not its outermost axis.
  std::optional<std::int64_t> image_stride{};
};

/// The host writes graph input `port` there before each job. An input may have any number of these, also none.
struct ProgramInput {
  std::size_t port = 0;
  Layout layout;
};

/// A graph input with the lengths of sequences, which the program takes to be all `steps`.
struct FullLengths {
  std::size_t port = 0;
  std::int64_t steps = 0;
};

/// Where a graph output's elements come from, in row-major order. One with no elements has none of the three.
struct ProgramOutput {
  /// Those of this graph input, of any type.
  std::optional<std::size_t> input;
  /// Those of this tensor.
  Tensor constant;
  /// The job's result. Each element is in exactly one lane.
  std::optional<Layout> layout;
};

/// Source layers that go through the blocks together.
struct Pass {
  Layers layers;
  /// The first op among them.
  std::string op;
  /// Such as "winograd" or "direct".
  std::string kernel;
  /// As the source model counts them.
  std::int64_t macs = 0;
};

/// What lies at `address` after the job's program address. Programs of one network share them.
struct Segment {
  std::int64_t address = 0;
  /// Whole bus words.
  std::shared_ptr<const Bytes> bytes;
};

struct Program {
  std::uint32_t architecture_hash = 0;
  /// Empty if there is nothing to compute: then no job is run.
  std::vector<Instruction> instructions;
  /// For each instruction, its index in `passes`. Its `layer` field is that modulo `counted_layers`.
  std::vector<std::size_t> pass_of_instruction;
  std::vector<Pass> passes;

  /// A job of loads, encoded at `preload_address`, for a program whose weights all stay on chip. It must have run since
  /// the last job of a program with other weights. Its sources count from its own address.
  std::vector<Instruction> preload;
  std::int64_t preload_address = 0;

  /// The memory image: the encoded instructions from 0, then filters, biases, tables and constants. No job writes it.
  std::vector<Segment> image;
  std::int64_t image_bytes = 0;

  /// The size of one job's data: inputs, outputs and what does not stay on chip. Only the inputs need be written.
  std::int64_t data_bytes = 0;
  std::vector<ProgramInput> inputs;
  std::vector<FullLengths> full_lengths;
  /// One for each output of the graph.
  std::vector<ProgramOutput> outputs;
};

}  // namespace tercet::fpga
