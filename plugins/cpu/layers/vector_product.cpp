#include "plugins/cpu/layers/vector_product.hpp"

#include <atomic>
#include <cmath>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/simd/dots.hpp"
#include "plugins/cpu/simd/narrow_rows.hpp"
#include "plugins/cpu/simd/rearrange.hpp"
#include "plugins/cpu/simd/taps.hpp"

namespace tercet::cpu {
namespace {

/// Rows of weights this long are fetched at full speed, wherever the next one is.
constexpr Index panel_vectors = 128;
/// The rows that are summed in registers at a time: each is a stream for the processor's prefetcher to follow.
constexpr Index streams = 8;
constexpr Index page_bytes = 4096;

struct Weights {
  Panels panels;
  Index depth;
  /// Panel after panel, as f32 or as i16.
  Tensor rows;
  /// For i16, what 1 stands for is the product of these: one for each column, and one for each row of each panel.
  Tensor column_units{};
  Tensor row_units{};
  /// Zero times infinity or NaN is NaN, so such weights must all be multiplied.
  bool finite = true;
};

Weights pack_floats(const Packing& packing, const Tensor& source, const Compilation& compilation) {
  const Tensor packed = packing.pack(source, compilation);
  const Tensor finite = compilation.packer.pack("finite", {}, u8, {}, [&](const Tensor& flag) {
    std::atomic<bool> all_finite = true;
    const std::span<const float> all = packed.data<float>();
    compilation.workers.for_ranges(std::ssize(all), 1, [&](Index begin, Index end, int) {
      if (!std::isfinite(combine_row(Combine::sum, &all[begin], end - begin))) all_finite = false;
    });
    flag.data<std::uint8_t>()[0] = all_finite ? 1 : 0;
  });
  return {packing.panels, packing.source.depth(), packed, {}, {}, finite.data<std::uint8_t>()[0] != 0};
}

/// Calls `visit(panel, terms, rows)` on a few plain rows at a time. A panel's calls share a thread.
template <class Visit>
void for_each_rows(const Packing& packing, const Tensor& source, Workers& workers, const Visit& visit) {
  constexpr Index chunk = 32;
  workers.for_each(packing.panels.count(), [&](Index panel, int) {
    std::vector<float> rows(chunk * packing.panels.width(panel));
    for (Index first = 0; first < packing.source.depth(); first += chunk) {
      MatrixSource part = packing.source;
      part.channels = std::min(chunk, packing.source.depth() - first);
      pack_panel(part, source.data<float>().data() + first * part.channel_stride, packing.panels, panel, rows.data());
      visit(panel, Span{first, first + part.channels}, rows.data());
    }
  });
}

/// None if the weights are not finite.
std::optional<Weights> pack_integers(const Packing& packing, const Tensor& source, const Compilation& compilation) {
  const Panels& panels = packing.panels;
  const Index depth = packing.source.depth();
  const Tensor column_units = compilation.packer.pack("peaks", {}, f32, {panels.total_width()}, [&](const Tensor& to) {
    std::ranges::fill(to.data<float>(), std::numeric_limits<float>::min());
    for_each_rows(packing, source, compilation.workers, [&](Index panel, Span terms, const float* rows) {
      raise_peaks(rows, terms.size(), panels.width(panel), &to.data<float>()[panels.first_column(panel)]);
    });
  });
  if (std::ranges::any_of(column_units.data<float>(), [](float peak) { return std::isinf(peak); })) return std::nullopt;

  // The rows' units come first, and the rows start on a cache line.
  const Index unit_bytes = round_up(panels.count() * depth * Index{sizeof(float)}, 64);
  const auto parts_of = [&](const Tensor& bytes) {
    std::byte* const start = bytes.bytes().data();
    const auto owner = std::make_shared<Tensor>(bytes);
    return Weights{panels, depth, Tensor(i16, {depth, panels.total_width()}, start + unit_bytes, owner), column_units,
                   Tensor(f32, {panels.count(), depth}, start, owner)};
  };
  const auto fill = [&](const Tensor& bytes) {
    const Weights to = parts_of(bytes);
    std::ranges::fill(bytes.bytes().first(unit_bytes), std::byte{});
    std::vector<float> factors;
    for (const float unit : column_units.data<float>()) factors.push_back(1 / unit);
    for_each_rows(packing, source, compilation.workers, [&](Index panel, Span terms, const float* rows) {
      const Index column = panels.first_column(panel);
      const Index width = panels.width(panel);
      for (Index term = terms.begin; term < terms.end; ++term, rows += width) {
        to.row_units.data<float>()[panel * depth + term] =
            narrow_row(rows, &factors[column], width, &to.rows.data<std::int16_t>()[column * depth + term * width]);
      }
    });
  };
  const Index size = unit_bytes + depth * panels.total_width() * Index{sizeof(std::int16_t)};
  return parts_of(compilation.packer.pack("narrow rows", {source}, u8, {size}, fill));
}

struct VectorStep {
  Address x;
  const Weights& weights;
  Destination out;

  /// A worker's scratch holds the sums, and then the offset and the factor of each row that is not skipped.
  std::size_t scratch_bytes() const {
    return weights.panels.widest() * sizeof(float) + weights.depth * (sizeof(Index) + sizeof(float));
  }

  void multiply_panel(const Frame& frame, Index panel, float* sums) const {
    const Index depth = weights.depth;
    const Index width = weights.panels.width(panel);
    auto* const offsets = reinterpret_cast<Index*>(sums + width);
    auto* const factors = reinterpret_cast<float*>(offsets + depth);
    const float* const row = frame.at(x);
    const float* const units = weights.row_units ? &weights.row_units.data<float>()[panel * depth] : nullptr;
    Index count = 0;
    for (Index term = 0; term < depth; ++term) {
      offsets[count] = term * width;
      factors[count] = units != nullptr ? row[term] * units[term] : row[term];
      count += row[term] != 0 || !weights.finite ? 1 : 0;
    }

    const Index column = weights.panels.first_column(panel);
    std::fill_n(sums, width, 0.F);
    // Rows shorter than a page share their streams.
    const Index together =
        width * static_cast<Index>(size_of(weights.rows.type())) < page_bytes ? 3 * streams : streams;
    for (Index first = 0; first < count; first += together) {
      const Index rows = std::min(together, count - first);
      if (units != nullptr) {
        add_narrow_rows(&weights.rows.data<std::int16_t>()[column * depth], offsets + first, factors + first, rows,
                        width, sums);
      } else {
        combine_taps({.combine = Combine::weighted_sum,
                      .x = &weights.rows.data<float>()[column * depth],
                      .offsets = offsets + first,
                      .count = rows,
                      .out = sums,
                      .pixels = 1,
                      .channels = width,
                      .weights = factors + first,
                      .accumulate = true});
      }
    }
    const Index columns = weights.panels.columns(panel);
    float* const to = out.at(frame, 0, column);
    if (units != nullptr) {
      std::transform(sums, sums + columns, &weights.column_units.data<float>()[column], to, std::multiplies());
    } else {
      std::copy_n(sums, columns, to);
    }
    out.complete(frame, 0, column, 1, columns);
  }

  void operator()(const Frame& frame) const {
    frame.workers.for_each(weights.panels.count(),
                           [&](Index panel, int worker) { multiply_panel(frame, panel, frame.scratch(worker)); });
  }
};

}  // namespace

Kernel vector_product(const MatrixSource& source, Index columns, const Tensor& weights,
                      const Compilation& compilation) {
  const Index vectors_each = ceil_div(ceil_div(columns, vector_unit().lanes), compilation.threads);
  const Packing packing{source, Panels(columns, compilation.threads, std::min(vectors_each, panel_vectors))};
  std::optional<Weights> packed;
  if (compilation.precision == Precision::bfp16) packed = pack_integers(packing, weights, compilation);
  if (!packed) packed = pack_floats(packing, weights, compilation);
  return {[weights = std::move(*packed)](Planner& planner) {
            const Address x = planner.dense_input(0).address;
            const VectorStep step{
                x, weights, Destination(planner, Layout::matrix(row_major(planner.output_shape().size())), false)};
            planner.reserve_scratch(step.scratch_bytes());
            planner.add_step("vector_product", step, planner.macs());
            if (weights.row_units) planner.note_arithmetic(Arithmetic::integer);
          },
          true, 1};
}

std::optional<Kernel> column_dots(const MatrixSource& source, Index columns, const Tensor& weights,
                                  const Compilation& compilation) {
  const Index depth = source.depth();
  const Index lanes = vector_unit().lanes;
  if (columns == 0 || columns > 2 * lanes || depth < 8 * lanes) return std::nullopt;
  const Index stride = round_up(depth, lanes);
  const Tensor packed = compilation.packer.pack("columns", {weights}, f32, {columns, stride}, [&](const Tensor& to) {
    rearrange({weights.data<float>().data(), source.column_stride, source.channel_stride, to.data<float>().data(),
               stride, columns, depth, true});
  });
  return Kernel{[=](Planner& planner) {
                  const Address x = planner.dense_input(0).address;
                  const std::size_t column_axes = planner.operands()[1].rank() == 1 ? 0 : 1;
                  const Destination out(planner, Layout::matrix(row_major(planner.output_shape().size()), column_axes),
                                        false);
                  const auto run = [=, rows = packed.data<float>().data()](const Frame& frame) {
                    dot_products(frame.at(x), depth, rows, stride, columns, out.at(frame, 0, 0));
                    out.complete(frame, 0, 0, 1, columns);
                  };
                  planner.add_step("column_dots", run, planner.macs());
                },
                true, 1};
}

}  // namespace tercet::cpu
