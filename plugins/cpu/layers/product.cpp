#include "plugins/cpu/layers/product.hpp"

#include <numeric>

#include "plugins/cpu/machine_model.hpp"
#include "plugins/cpu/simd/scaling.hpp"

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

/// Scaled rows are whole blocks deep, so it is their number that is held to the cache.
Index tall_block_rows(const Product& product) {
  if (product.arithmetic == Arithmetic::plain) return max_block_rows;
  const Index stride = PanelLayout(product.arithmetic, product.panels, product.depth.size()).sum(0).row_stride();
  return std::min(a_block_elements / stride, max_block_rows);
}

Index block_rows_for(const Product& product) {
  const Index words = ScaledSum{product.arithmetic, product.depth.size()}.words() * product.panels.total_columns();
  return words <= resident_weights ? short_block_rows : tall_block_rows(product);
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
  Blocking blocking{ceil_div(rows, by_columns ? tall_block_rows(product) : block_rows_for(product))};
  const Index column_splits = by_columns ? std::min(splits, product.panels.count()) : 1;
  if (column_splits < splits)
    blocking.row_blocks = std::min(rows, round_up(blocking.row_blocks, ceil_div(splits, column_splits)));

  // Single panels balance best, but a block of A must meet all of a thread's panels before the next replaces it.
  // And each task scales its rows anew.
  const bool a_stays =
      product.arithmetic == Arithmetic::plain && ceil_div(rows, blocking.row_blocks) * depth <= a_block_elements;
  if (column_splits > 1) blocking.panel_groups = a_stays ? product.panels.count() : column_splits;
  return blocking;
}

/// The contiguous pieces of some terms.
std::vector<Run> runs_of(const AxisWalk& depth, Span terms) {
  if (depth.is_consecutive()) return {{terms.begin, terms.size()}};
  std::vector<Index> offsets(terms.size());
  depth.fill(terms.begin, terms.size(), offsets.data());
  std::vector<Run> runs;
  for (const Index offset : offsets) {
    if (runs.empty() || runs.back().offset + runs.back().size != offset) runs.push_back({offset, 0});
    ++runs.back().size;
  }
  return runs;
}

class ProductStep {
 public:
  ProductStep(Planner& planner, Product product, Destination out)
      : product_(std::move(product)),
        out_(std::move(out)),
        blocking_(choose_blocking(product_, planner.threads())),
        block_rows_(block_rows_for(product_)),
        most_rows_(std::min(std::max(ceil_div(product_.rows.size(), blocking_.row_blocks), block_rows_),
                            product_.rows.size())),
        layout_(product_.arithmetic, product_.panels, product_.depth.size(),
                std::min(a_block_elements / most_rows_, max_block_depth)) {
    if (layout_.is_scaled()) {
      for (Index block = 0; block < layout_.blocks(); ++block)
        runs_.push_back(runs_of(product_.depth, layout_.terms(block)));
      for (Index row = 0; row < most_rows_; ++row) scaled_offsets_.push_back(row * layout_.sum(0).row_stride());
    } else if (layout_.depth() > 1 && !product_.depth.is_consecutive()) {
      depth_offsets_ = product_.depth.all();
    }
    FirstWeights own;
    if (const float* const b = planner.constant_at(product_.packed_b)) {
      own = {layout_.part(b, 0, 0),
             layout_.start(product_.panels.count() / planner.threads(), 0) - layout_.start(0, 0)};
      if (blocking_.panel_groups == 1) own.worker_stride = 0;
    }
    upcoming_ = planner.announce(own);
  }

  std::size_t table_bytes() const {
    return (depth_offsets_.size() + scaled_offsets_.size()) * sizeof(Index) +
           product_.instances.size() * sizeof(Product::Instance);
  }
  std::size_t scratch_bytes() const { return scaled_offsets_.size() * layout_.sum(0).row_stride() * sizeof(float); }

  void operator()(const Frame& frame) const {
    const Index per_instance = blocking_.row_blocks * blocking_.panel_groups;
    const Index tasks = std::ssize(product_.instances) * per_instance;
    const auto panels_of = [&](Index task) {
      return Span{0, product_.panels.count()}.part(task % blocking_.panel_groups, blocking_.panel_groups);
    };
    frame.workers.for_each(tasks, [&](Index task, int worker) {
      const Index next = (task + 1) % tasks;
      const bool ended = task + 1 >= frame.workers.share_end(tasks, worker);
      multiply_block(
          frame, product_.instances[task / per_instance],
          Span{0, product_.rows.size()}.part(task % per_instance / blocking_.panel_groups, blocking_.row_blocks),
          panels_of(task), worker,
          first_weights(frame, product_.instances[next / per_instance], panels_of(next).begin, ended, worker));
    });
  }

  /// None where the instances have rows of their own.
  static std::optional<RowKernel> as_rows(const std::shared_ptr<const ProductStep>& step) {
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
    kernel.run = [step](const Frame& frame, Span rows, int worker) { step->multiply_rows(frame, rows, worker); };
    const Index instances = std::ssize(product.instances);
    kernel.cycles += compute_cycles(
        product.arithmetic, {instances * product.rows.size(), product.depth.size(), product.panels.total_columns()});
    kernel.weight_bytes = instances * step->layout_.size() * Index{sizeof(float)};
    return kernel;
  }

 private:
  /// What a worker reads after a block: this panel of an instance, or if its share has ended, the next layer's weights.
  Lookahead first_weights(const Frame& frame, const Product::Instance& instance, Index panel, bool ended,
                          int worker) const {
    return ended ? upcoming_->for_worker(worker)
                 : layout_.part(frame.at(product_.packed_b) + instance.b_offset, panel, 0);
  }

  void multiply_rows(const Frame& frame, Span rows, int worker) const {
    const Index blocks = ceil_div(rows.size(), block_rows_);
    for (const Product::Instance& instance : product_.instances) {
      for (Index block = 0; block < blocks; ++block) {
        multiply_block(frame, instance, rows.part(block, blocks), {0, product_.panels.count()}, worker,
                       first_weights(frame, instance, 0, block + 1 == blocks, worker));
      }
    }
  }

  void multiply_block(const Frame& frame, const Product::Instance& instance, Span rows, Span panels, int worker,
                      Lookahead after) const {
    std::array<Index, max_block_rows> row_offsets;
    product_.rows.fill(rows.begin, rows.size(), row_offsets.data());
    const float* const a = frame.at(product_.a) + instance.a_offset;
    const float* const b = frame.at(product_.packed_b) + instance.b_offset;
    const Index row = instance.first_row + rows.begin;
    PanelProduct job{.row_offsets = layout_.is_scaled() ? scaled_offsets_.data() : row_offsets.data(),
                     .c_stride = out_.stride(),
                     .rows = rows.size(),
                     .arithmetic = layout_.arithmetic()};

    for (Index block = 0; block < layout_.blocks(); ++block) {
      const Span terms = layout_.terms(block);
      const bool last = block + 1 == layout_.blocks();
      if (layout_.is_scaled()) {
        job.a = frame.scratch(worker);
        job.finite = scale_rows({layout_.sum(block), a, row_offsets.data(), rows.size(), runs_[block],
                                 b + layout_.factors(block), frame.scratch(worker), layout_.sum(0).row_stride()});
      } else {
        job.a = depth_offsets_.empty() ? a + terms.begin : a;
        job.depth_offsets = depth_offsets_.empty() ? consecutive_offsets() : &depth_offsets_[terms.begin];
      }
      job.depth = terms.size();
      job.accumulate = block > 0;
      job.next = layout_.part(b, panels.begin, block);
      for (Index panel = panels.begin; panel < panels.end; ++panel) {
        const Index column = instance.first_column + product_.panels.first_column(panel);
        job.b = static_cast<const float*>(job.next.start);
        job.c = out_.at(frame, row, column);
        job.columns = product_.panels.columns(panel);
        job.finish = last ? out_.finish(frame, row, column) : Finish();
        job.next = panel + 1 < panels.end ? layout_.part(b, panel + 1, block)
                   : last                 ? after
                                          : layout_.part(b, panels.begin, block + 1);
        multiply_panel(job);
        if (last) out_.complete(frame, row, column, rows.size(), job.columns);
      }
    }
  }

  Product product_;
  Destination out_;
  Blocking blocking_;
  /// The rows of a block in a pipeline, and the most of any block.
  Index block_rows_;
  Index most_rows_;
  PanelLayout layout_;
  /// For a plain product; empty where they are consecutive.
  std::vector<Index> depth_offsets_;
  /// For a scaled one: the runs of each block of terms, and where the scaled rows lie in a worker's scratch.
  std::vector<std::vector<Run>> runs_;
  std::vector<Index> scaled_offsets_;
  std::shared_ptr<const FirstWeights> upcoming_;
};

}  // namespace

bool shares_out_columns(Index rows, Index columns, Index threads) {
  return columns > rows && rows < short_block_rows * threads;
}

Index expected_rows(const PartialShape& output, Index columns) {
  constexpr Index plenty = Index{1} << 32U;
  Index size = 1;
  for (const Dim dim : output) size = std::min(size * std::min(dim.value_or(assumed_size), plenty / 4), plenty);
  return std::max<Index>(size / std::max<Index>(columns, 1), 1);
}

const Index* consecutive_offsets() {
  // Never destroyed, since a request may still run while the process exits.
  static const Ints& offsets = *new Ints(axis_range(0, max_block_depth));
  return offsets.data();
}

void plan_product(Planner& planner, std::string_view kernel, Product product, Destination out) {
  const Arithmetic arithmetic = product.arithmetic;
  const auto step = std::make_shared<const ProductStep>(planner, std::move(product), std::move(out));
  planner.reserve_scratch(step->scratch_bytes());
  planner.add_step(kernel, [step](const Frame& frame) { (*step)(frame); }, planner.macs(), step->table_bytes());
  planner.note_arithmetic(arithmetic);
  if (std::optional<RowKernel> rows = ProductStep::as_rows(step)) planner.offer_rows(std::move(*rows));
}

}  // namespace tercet::cpu
