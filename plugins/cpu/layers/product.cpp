#include "plugins/cpu/layers/product.hpp"

#include <numeric>

#include "plugins/cpu/simd/gemm.hpp"

namespace tercet::cpu {
namespace {

/// Floats of A in one block. With the panel in use and the next one, they stay in a second level cache of 1 MB.
constexpr Index a_block_elements = 100'000;
/// Weights up to this many floats stay in that cache whole, so blocks can be short and A read only once.
constexpr Index resident_weights = 128 * 1024;
constexpr Index short_block_rows = 48;
/// Fewer multiply-accumulates than this take less time than waking a thread.
constexpr Index least_parallel_macs = 150'000;

/// A task is one block of rows times one group of panels, of one instance.
struct Blocking {
  Index row_blocks = 1;
  Index panel_groups = 1;
  Index depth_blocks = 1;
};

Blocking choose_blocking(const Product& product, Index threads) {
  const Index rows = product.rows.size();
  const Index depth = product.depth.size();
  const Index columns = product.panels.total_columns();
  const Index instances = std::ssize(product.instances);
  // Loading a weight costs as much as several multiplies.
  if (instances * std::max<Index>(rows, 8) * depth * columns < least_parallel_macs) threads = 1;
  const Index splits = instances >= 4 * threads ? 1 : threads / std::gcd(instances, threads);

  // Threads share out the larger operand, and each reads all of the smaller.
  const bool by_columns = columns > rows;
  Blocking blocking{
      ceil_div(rows, !by_columns && depth * columns <= resident_weights ? short_block_rows : max_block_rows)};
  const Index column_splits = by_columns ? std::min(splits, product.panels.count()) : 1;
  if (column_splits < splits)
    blocking.row_blocks = std::min(rows, round_up(blocking.row_blocks, ceil_div(splits, column_splits)));

  const Index block_depth = std::min(a_block_elements / ceil_div(rows, blocking.row_blocks), max_block_depth);
  blocking.depth_blocks = std::max<Index>(ceil_div(depth, block_depth), 1);
  // Single panels balance best, but a block of A must meet all of a thread's panels before the next replaces it.
  const bool a_stays = ceil_div(rows, blocking.row_blocks) * depth <= a_block_elements;
  if (column_splits > 1) blocking.panel_groups = a_stays ? product.panels.count() : column_splits;
  return blocking;
}

class ProductStep {
 public:
  ProductStep(Product product, Destination out, Index threads)
      : product_(std::move(product)), out_(std::move(out)), blocking_(choose_blocking(product_, threads)) {
    const Index depth = product_.depth.size();
    if (depth > 1 && !product_.depth.is_consecutive()) depth_offsets_ = product_.depth.all();
  }

  std::size_t table_bytes() const {
    return depth_offsets_.size() * sizeof(Index) + product_.instances.size() * sizeof(Product::Instance);
  }

  void operator()(const Frame& frame) const {
    const Index per_instance = blocking_.row_blocks * blocking_.panel_groups;
    frame.workers.for_each(std::ssize(product_.instances) * per_instance, [&](Index task, int) {
      const Index within = task % per_instance;
      run_task(frame, product_.instances[task / per_instance], within / blocking_.panel_groups,
               within % blocking_.panel_groups);
    });
  }

 private:
  Index depth_start(Index block) const { return product_.depth.size() * block / blocking_.depth_blocks; }
  Index group_start(Index group) const { return product_.panels.count() * group / blocking_.panel_groups; }

  Lookahead weights_of(const float* b, Index panel, Index depth_block) const {
    const Panels& panels = product_.panels;
    if (panel == panels.count()) return {};
    const Index width = panels.width(panel);
    return {b + panels.first_column(panel) * product_.depth.size() + depth_start(depth_block) * width,
            (depth_start(depth_block + 1) - depth_start(depth_block)) * width * Index{sizeof(float)}};
  }

  void run_task(const Frame& frame, const Product::Instance& instance, Index row_block, Index group) const {
    const Index first = product_.rows.size() * row_block / blocking_.row_blocks;
    const Index rows = product_.rows.size() * (row_block + 1) / blocking_.row_blocks - first;
    std::array<Index, max_block_rows> row_offsets;
    product_.rows.fill(first, rows, row_offsets.data());
    const float* const a = frame.at(product_.a) + instance.a_offset;
    const float* const b = frame.at(product_.packed_b) + instance.b_offset;
    const Index row = instance.first_row + first;
    const Index first_panel = group_start(group);
    const Index end_panel = group_start(group + 1);

    for (Index block = 0; block < blocking_.depth_blocks; ++block) {
      const Index start = depth_start(block);
      const bool last = block + 1 == blocking_.depth_blocks;
      for (Index panel = first_panel; panel < end_panel; ++panel) {
        const Index column = instance.first_column + product_.panels.first_column(panel);
        const Index columns = product_.panels.columns(panel);
        multiply_panel({.a = depth_offsets_.empty() ? a + start : a,
                        .row_offsets = row_offsets.data(),
                        .depth_offsets = depth_offsets_.empty() ? consecutive_offsets() : depth_offsets_.data() + start,
                        .b = static_cast<const float*>(weights_of(b, panel, block).start),
                        .c = out_.at(frame, row, column),
                        .c_stride = out_.stride(),
                        .rows = rows,
                        .columns = columns,
                        .depth = depth_start(block + 1) - start,
                        .accumulate = block > 0,
                        .finish = last ? out_.finish(frame, row, column) : Finish(),
                        .next = panel + 1 < end_panel ? weights_of(b, panel + 1, block)
                                : last                ? weights_of(b, end_panel, 0)
                                                      : weights_of(b, first_panel, block + 1)});
        if (last) out_.complete(frame, row, column, rows, columns);
      }
    }
  }

  Product product_;
  Destination out_;
  Blocking blocking_;
  /// Empty where they are consecutive.
  std::vector<Index> depth_offsets_;
};

}  // namespace

const Index* consecutive_offsets() {
  static const Ints offsets = axis_range(0, max_block_depth);
  return offsets.data();
}

void plan_product(Planner& planner, std::string_view kernel, Product product, Destination out) {
  ProductStep step(std::move(product), std::move(out), planner.threads());
  const std::size_t table_bytes = step.table_bytes();
  planner.add_step(kernel, std::move(step), planner.macs(), table_bytes);
}

}  // namespace tercet::cpu
