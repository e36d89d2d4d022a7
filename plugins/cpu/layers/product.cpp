#include "plugins/cpu/layers/product.hpp"

#include <numeric>

#include "plugins/cpu/machine_model.hpp"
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
};

Index block_rows_for(const Product& product) {
  return product.depth.size() * product.panels.total_columns() <= resident_weights ? short_block_rows : max_block_rows;
}

Blocking choose_blocking(const Product& product, Index threads) {
  const Index rows = product.rows.size();
  const Index depth = product.depth.size();
  const Index columns = product.panels.total_columns();
  const Index instances = std::ssize(product.instances);
  // Loading a weight costs as much as several multiplies.
  if (instances * std::max<Index>(rows, 8) * depth * columns < least_parallel_macs) threads = 1;
  const Index splits = instances >= 4 * threads ? 1 : threads / std::gcd(instances, threads);

  const bool by_columns = shares_out_columns(rows, columns, threads);
  Blocking blocking{ceil_div(rows, by_columns ? max_block_rows : block_rows_for(product))};
  const Index column_splits = by_columns ? std::min(splits, product.panels.count()) : 1;
  if (column_splits < splits)
    blocking.row_blocks = std::min(rows, round_up(blocking.row_blocks, ceil_div(splits, column_splits)));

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
      multiply_block(frame, product_.instances[task / per_instance],
                     Span{0, product_.rows.size()}.part(within / blocking_.panel_groups, blocking_.row_blocks),
                     Span{0, product_.panels.count()}.part(within % blocking_.panel_groups, blocking_.panel_groups));
    });
  }

  /// None where the instances have rows of their own.
  static std::optional<RowKernel> as_rows(const std::shared_ptr<const ProductStep>& step, Index macs) {
    const Product& product = step->product_;
    if (product.instances.back().first_row != 0) return std::nullopt;
    RowKernel kernel = step->out_.describe_rows(product.rows.size());
    kernel.input = product.a;
    kernel.side_inputs.push_back(product.packed_b.buffer);
    if (const Index shift = product.instances.back().a_offset; product.rows.is_rising() && shift >= 0) {
      kernel.reach = [&product, shift, terms = product.depth.extent()](Span rows) {
        return Span{product.rows.offset(rows.begin) + terms.begin,
                    product.rows.offset(rows.end - 1) + shift + terms.end};
      };
    }
    kernel.run = [step](const Frame& frame, Span rows, int) { step->multiply_rows(frame, rows); };
    kernel.cycles += cycles_for_macs(macs);
    kernel.weight_bytes =
        std::ssize(product.instances) * product.depth.size() * product.panels.total_width() * Index{sizeof(float)};
    return kernel;
  }

 private:
  void multiply_rows(const Frame& frame, Span rows) const {
    const Index blocks = ceil_div(rows.size(), block_rows_for(product_));
    for (const Product::Instance& instance : product_.instances) {
      for (Index block = 0; block < blocks; ++block) {
        multiply_block(frame, instance, rows.part(block, blocks), {0, product_.panels.count()});
      }
    }
  }

  void multiply_block(const Frame& frame, const Product::Instance& instance, Span rows, Span panels) const {
    std::array<Index, max_block_rows> row_offsets;
    product_.rows.fill(rows.begin, rows.size(), row_offsets.data());
    const float* const a = frame.at(product_.a) + instance.a_offset;
    const float* const b = frame.at(product_.packed_b) + instance.b_offset;
    const Index row = instance.first_row + rows.begin;
    const Span depth{0, product_.depth.size()};
    const Index blocks =
        std::max<Index>(ceil_div(depth.end, std::min(a_block_elements / rows.size(), max_block_depth)), 1);
    const auto weights_of = [&](Index panel, Span terms) -> Lookahead {
      if (panel == product_.panels.count()) return {};
      const Index width = product_.panels.width(panel);
      return {b + product_.panels.first_column(panel) * depth.end + terms.begin * width,
              terms.size() * width * Index{sizeof(float)}};
    };

    for (Index block = 0; block < blocks; ++block) {
      const Span terms = depth.part(block, blocks);
      const bool last = block + 1 == blocks;
      for (Index panel = panels.begin; panel < panels.end; ++panel) {
        const Index column = instance.first_column + product_.panels.first_column(panel);
        const Index columns = product_.panels.columns(panel);
        multiply_panel({.a = depth_offsets_.empty() ? a + terms.begin : a,
                        .row_offsets = row_offsets.data(),
                        .depth_offsets = depth_offsets_.empty() ? consecutive_offsets() : &depth_offsets_[terms.begin],
                        .b = static_cast<const float*>(weights_of(panel, terms).start),
                        .c = out_.at(frame, row, column),
                        .c_stride = out_.stride(),
                        .rows = rows.size(),
                        .columns = columns,
                        .depth = terms.size(),
                        .accumulate = block > 0,
                        .finish = last ? out_.finish(frame, row, column) : Finish(),
                        .next = panel + 1 < panels.end ? weights_of(panel + 1, terms)
                                : last                 ? weights_of(panels.end, depth.part(0, blocks))
                                                       : weights_of(panels.begin, depth.part(block + 1, blocks))});
        if (last) out_.complete(frame, row, column, rows.size(), columns);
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

bool shares_out_columns(Index rows, Index columns, Index threads) {
  return columns > rows && rows < short_block_rows * threads;
}

const Index* consecutive_offsets() {
  static const Ints offsets = axis_range(0, max_block_depth);
  return offsets.data();
}

void plan_product(Planner& planner, std::string_view kernel, Product product, Destination out) {
  const auto step = std::make_shared<const ProductStep>(std::move(product), std::move(out), planner.threads());
  const Index macs = planner.macs();
  planner.add_step(kernel, [step](const Frame& frame) { (*step)(frame); }, macs, step->table_bytes());
  if (std::optional<RowKernel> rows = ProductStep::as_rows(step, macs)) planner.offer_rows(std::move(*rows));
}

}  // namespace tercet::cpu
