#include "tests/plugins/fpga_dla/verilated/random_job.hpp"

#include <algorithm>
#include <random>

namespace tercet::fpga {
namespace {

/// Cuts the buffer into two regions for inputs, one for outputs and one for operands, and the caches into halves.
class Generator {
 public:
  Generator(const Architecture& architecture, unsigned seed)
      : architecture_(architecture), random_(seed), region_(std::min(architecture.buffer_words / 4, 600)) {}

  RawJob job() {
    choose_magnitudes();
    load_features(2 * region_, 2, region_, 1, region_);
    for (int layers = pick(1, 4); layer_ < layers; ++layer_) add_layer();
    job_.instructions.back().last = true;
    return std::move(job_);
  }

 private:
  int pick(std::int64_t least, std::int64_t most) { return least + random_() % (most - least + 1); }
  bool one_in(int n) { return pick(1, n) == 1; }

  void choose_magnitudes() {
    top_exponent_ = one_in(2) ? pick(12, 18) : pick(0, 31);
    exponent_spread_ = one_in(3) ? 31 : pick(0, 6);
  }

  std::uint16_t half(int top, int spread) {
    if (one_in(8)) return pick(0, 1) << 15;
    // Short mantissas make ties and cancellations.
    const int fraction = pick(0, 1023) & (one_in(3) ? 0x301 : 0x3FF);
    return pick(0, 1) << 15 | std::max(0, top - pick(0, spread)) << 10 | fraction;
  }

  /// Returns the first new word's address.
  template <class Lane>
  std::int64_t add_words(Target target, std::int64_t words, Lane lane) {
    const Packing packing = packing_of(architecture_, target);
    std::vector<std::uint16_t> lanes(words * packing.lanes);
    for (std::int64_t i = 0; i < std::ssize(lanes); ++i) lanes[i] = lane(i / packing.lanes);
    const std::int64_t start = std::ssize(job_.data);
    job_.data.resize(start + words * packing.bytes());
    packing.pack(lanes, std::span(job_.data).subspan(start));
    return start / architecture_.unit_bytes();
  }

  /// The distance between words of features in memory.
  std::int64_t units() const { return architecture_.feature_bytes() / architecture_.unit_bytes(); }

  template <class Lane>
  void load(Target target, std::int64_t destination, std::int64_t words, Lane lane, bool wait = false) {
    const Load fields{.target = target,
                      .from_data = true,
                      .words = words,
                      .source = add_words(target, words, lane),
                      .destination = destination};
    job_.instructions.push_back({.wait = wait, .layer = layer_, .load = fields});
  }

  void load_features(std::int64_t destination, std::int64_t planes, std::int64_t plane, std::int64_t rows,
                     std::int64_t words) {
    const std::int64_t pitch = words + pick(0, 2);
    const auto lane = [&](std::int64_t) { return half(top_exponent_, exponent_spread_); };
    const Load fields{.from_data = true,
                      .words = words,
                      .rows = rows,
                      .planes = planes,
                      .source = add_words(Target::features, planes * rows * pitch, lane),
                      .source_row_stride = pitch * units(),
                      .source_plane_stride = rows * pitch * units(),
                      .destination = destination,
                      .destination_row_stride = words,
                      .destination_plane_stride = plane};
    job_.instructions.push_back({.layer = layer_, .load = fields});
  }

  static std::int64_t input_blocks(const Compute& op) { return op.is_dense() ? op.depth : op.blocks * op.depth; }
  static std::int64_t positions(const Compute& op) { return op.blocks * op.images * op.height * op.width; }
  std::int64_t filter_slots(const Compute& op) const {
    return op.blocks * op.steps() * (op.spreads_over_slots() ? architecture_.tile_slots : 1);
  }

  Compute random_window(Mode mode) {
    Compute op{.mode = mode,
               .twice = architecture_.is_binary() && one_in(3),
               .blocks = pick(1, 3),
               .images = pick(1, 2),
               .height = pick(1, 7),
               .width = pick(1, 13),
               .depth = pick(1, 3),
               .tap_rows = pick(1, 3),
               .tap_columns = pick(1, 3),
               .y_start = -pick(0, 2),
               .y_step = pick(0, 2),
               .tap_y_step = pick(1, 2),
               .y_limit = pick(1, 9),
               .x_start = -pick(0, 2),
               .x_step = one_in(2) ? 1 : pick(0, 4),
               .tap_x_step = pick(1, 3),
               .x_limit = pick(1, 16)};
    if (one_in(3)) op.depth = op.tap_rows = op.tap_columns = 1;
    op.input = layer_ % 2 * region_ + op.y_start * op.x_limit + op.x_start;
    op.input_column_stride = op.x_step;
    op.input_row_stride = op.y_step * op.x_limit;
    op.input_image_stride = op.y_limit * op.x_limit;
    op.tap_column_stride = op.tap_x_step;
    op.tap_row_stride = op.tap_y_step * op.x_limit;
    op.depth_stride = op.images * op.input_image_stride;
    op.input_block_stride = op.is_dense() ? 0 : op.depth * op.depth_stride;
    return op;
  }

  Compute window_that_fits() {
    auto mode = static_cast<Mode>(pick(0, 4));
    while (!has_mode(architecture_, mode)) mode = static_cast<Mode>(pick(0, 4));
    while (true) {
      const Compute op = random_window(mode);
      if (input_blocks(op) * op.depth_stride <= region_ && positions(op) <= region_ &&
          filter_slots(op) <= architecture_.filter_slots() / 2) {
        return op;
      }
    }
  }

  void load_constants(Compute& op) {
    // Off by one, so that both rings wrap.
    op.filter_line = layer_ % 2 * architecture_.filter_lines / 2 + (architecture_.filter_lines / 2 - 1);
    op.filter_line %= architecture_.filter_lines;
    op.bias_entry = layer_ % 2 == 0 ? architecture_.bias_entries - 1 : 2;
    const bool extreme = one_in(6);
    const auto weight = [&](std::int64_t) { return extreme ? 0x8000 : pick(0, 0xFFFF); };
    const int slot_words = architecture_.c_vec / architecture_.filters_per_word();
    if (op.is_dense()) load(Target::filters, op.filter_line, filter_slots(op) * slot_words, weight);
    if (op.mode == Mode::depthwise) load(Target::depthwise_filters, op.filter_line, filter_slots(op), weight);
    const bool wild = one_in(6);
    load(Target::biases, op.bias_entry, op.blocks * architecture_.bias_words(), [&](std::int64_t word) -> int {
      const std::int64_t part = word % architecture_.bias_words();
      if (part >= bias_sum_words) return half(15, 6);
      if (part == 3 && wild) return pick(-64, 63) << 8 | pick(0, 255);
      if (part == 3)
        return (-accumulator_fraction - architecture_.weight_bits - architecture_.weight_shift() - pick(0, 6)) << 8;
      return wild || (part == 0 && top_exponent_ > 4) ? pick(0, 0xFFFF) : 0;
    });
  }

  void choose_crossbar(Compute& op) {
    if (one_in(4)) op.norm_window = one_in(2) ? 31 : pick(1, 31);
    op.norm_exponent = one_in(4) ? pick(-64, 63) : -norm_fraction - pick(0, 12);
    if (one_in(2)) op.activation = one_in(4) ? Activation::table : Activation::slope;
    if (op.activation == Activation::table) {
      load(Target::table, 0, 2 * table_entries, [&](std::int64_t) { return half(22, 24); }, true);
    }
    if (one_in(2)) op.eltwise = one_in(2) ? Eltwise::add : Eltwise::multiply;
    op.operand = 3 * region_;
    op.operand_column_stride = one_in(4) ? 0 : 1;
    op.operand_row_stride = op.width;
    op.operand_image_stride = one_in(4) ? 0 : op.height * op.width;
    op.operand_block_stride = op.images * op.height * op.width;
    op.clamp = one_in(4);
    op.clamp_low = one_in(2) ? 0 : half(14, 8);
    op.clamp_high = half(20, 6) & 0x7FFF;
    if (one_in(3)) op.pool = one_in(2) ? Pool::maximum : Pool::sum;
    op.pool_span = pick(0, 3);
    op.pool_weight = pick(0, 0xFFFF);
    op.pool_exponent = one_in(6) ? pick(-64, 63) : -accumulator_fraction - pick(16, 20);
  }

  /// Softmax or permute, where their limits allow.
  void choose_last_block(Compute& op) {
    if (op.mode != Mode::maximum || op.pool != Pool::bypass || one_in(4)) return;
    if (op.width <= architecture_.c_vec && !one_in(3)) {
      op.permute_words = one_in(2) ? op.width : pick(1, op.width);
      op.permute_lanes = pick(0, op.width);
    } else if (op.height > 1) {
      op.softmax_lanes = pick(1, architecture_.c_vec);
    }
  }

  std::int64_t room_in_memory(std::int64_t words) {
    return add_words(Target::features, words, [](std::int64_t) { return 0x5A5A; });
  }

  void add_layer() {
    choose_magnitudes();
    Compute op = window_that_fits();
    load_features(layer_ % 2 * region_, input_blocks(op) * op.images, op.input_image_stride, op.y_limit, op.x_limit);
    load_constants(op);
    choose_crossbar(op);
    choose_last_block(op);
    op.to_memory = one_in(2);
    const std::int64_t size = op.to_memory ? units() : 1;
    const bool mirrored = one_in(4);
    op.output = (op.to_memory ? room_in_memory(positions(op)) : 2 * region_) + (mirrored ? op.width - 1 : 0) * size;
    op.output_column_stride = mirrored ? -size : size;
    op.output_row_stride = op.width * size;
    op.output_image_stride = op.height * op.output_row_stride;
    op.output_block_stride = op.images * op.output_image_stride;
    job_.instructions.push_back({.is_compute = true, .wait = true, .layer = layer_, .compute = op});
    if (!op.to_memory) store_outputs(positions(op));
  }

  void store_outputs(std::int64_t words) {
    const Compute copy{.mode = Mode::maximum,
                       .width = words,
                       .input = 2 * region_,
                       .input_column_stride = 1,
                       .to_memory = true,
                       .output = room_in_memory(words),
                       .output_column_stride = units()};
    job_.instructions.push_back({.is_compute = true, .layer = layer_, .compute = copy});
  }

  const Architecture& architecture_;
  std::mt19937 random_;
  std::int64_t region_;
  RawJob job_;
  std::int64_t layer_ = 0;
  int top_exponent_ = 0;
  int exponent_spread_ = 0;
};

}  // namespace

RawJob random_job(const Architecture& architecture, unsigned seed) { return Generator(architecture, seed).job(); }

void submit_raw_job(Driver& driver, const Architecture& architecture, const RawJob& job) {
  std::vector<std::byte> bytes(instruction_words(architecture) * architecture.bus_bytes);
  for (std::size_t i = 0; i < job.instructions.size(); ++i) {
    encode(job.instructions[i], bytes);
    driver.write_memory(i * bytes.size(), bytes);
  }
  driver.write_memory(raw_job_data_address, job.data);
  driver.write_register(Register::job_program, 0);
  driver.write_register(Register::job_data, raw_job_data_address);
  driver.write_register(Register::job_submit, architecture.hash());
}

}  // namespace tercet::fpga
