#include "plugins/cpu/layers/packed_weights.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "plugins/cpu/simd/scaling.hpp"

namespace tercet::cpu {
namespace {

/// Blocks start at multiples of this many terms, so that they start on cache lines.
constexpr Index block_alignment = 16;
/// A block of scaled rows this long stays in the second level cache beside two panels.
constexpr Index scaled_block_words = ScaledSum::max_terms / 2;
/// Floats are not paired if more than one weight in so many is next to nothing.
constexpr Index sparse_one_in = 4;

Index block_depth_for(Index depth, Index most) {
  const Index blocks = std::max<Index>(ceil_div(depth, most), 1);
  return std::max<Index>(std::min(round_up(ceil_div(depth, blocks), block_alignment), depth), 1);
}

/// The terms' factors, with the vector that `scale_rows` reads past them.
Index factor_words(const PanelLayout& layout) {
  return layout.is_scaled() ? round_up(layout.factor_count(), block_alignment) + block_alignment : 0;
}

/// Calls `visit(matrix, panel, block, plain)` for every block of every panel. A panel's calls share a thread.
template <class Visit>
void for_each_plain_block(const PanelLayout& layout, Index matrices, const PanelSource& source, Workers& workers,
                          const Visit& visit) {
  const Panels& panels = layout.panels();
  const Index panel_size = layout.depth() * panels.widest();
  const Tensor buffers(f32, {workers.count(), panel_size});
  workers.for_each(matrices * panels.count(), [&](Index item, int worker) {
    const Index panel = item % panels.count();
    float* const buffer = buffers.data<float>().data() + worker * panel_size;
    source(item / panels.count(), panel, buffer);
    for (Index block = 0; block < layout.blocks(); ++block) {
      const Index width = panels.width(panel);
      visit(item / panels.count(), panel, block,
            PlainPanel{layout.sum(block), buffer + layout.terms(block).begin * width, width});
    }
  });
}

/// Powers of two, which round nothing, near each row's size over the mean. Their signs vary without a pattern, so that
/// the products of paired terms cancel, and do not pile up in the sums where the terms are all positive.
void sizes_to_factors(std::span<float> sizes) {
  constexpr int lowest_exponent = -60;
  const double mean = std::reduce(sizes.begin(), sizes.end(), 0.0) / static_cast<double>(sizes.size());
  for (std::uint32_t place = 0; float& size : sizes) {
    const float sign = std::popcount(++place * 0x9E3779B1U) % 2 == 0 ? 1 : -1;
    if (size != 0) size = std::ldexp(sign, std::max(std::ilogb(size / mean * std::numbers::sqrt2), lowest_exponent));
  }
}

/// Writes each matrix's factors. False if the weights do not suit the layout's arithmetic.
bool find_factors(const PanelLayout& layout, Index matrices, const PanelSource& source, Workers& workers,
                  std::span<float> factors) {
  const Panels& panels = layout.panels();
  const Index count = layout.factor_count();
  // Summed in one order whichever thread found them, so that every compilation gives the same weights.
  std::vector<float> sizes(matrices * panels.count() * count);
  std::atomic<Index> tiny = -matrices * layout.depth() * (panels.total_width() - panels.total_columns());
  for_each_plain_block(
      layout, matrices, source, workers, [&](Index matrix, Index panel, Index block, PlainPanel plain) {
        tiny += survey_panel(plain, &sizes[(matrix * panels.count() + panel) * count + layout.factors(block)]);
      });
  if (!std::isfinite(std::reduce(sizes.begin(), sizes.end(), 0.0))) return false;
  for (Index matrix = 0; matrix < matrices; ++matrix) {
    const std::span<float> totals = factors.subspan(matrix * factor_words(layout), count);
    for (Index panel = 0; panel < panels.count(); ++panel) {
      std::transform(totals.begin(), totals.end(), &sizes[(matrix * panels.count() + panel) * count], totals.begin(),
                     std::plus());
    }
    sizes_to_factors(totals);
  }
  return is_integer(layout.arithmetic()) || tiny * sparse_one_in <= matrices * layout.depth() * panels.total_columns();
}

std::string form_of(const PanelLayout& layout, std::string_view part) {
  return std::string(part) + ' ' + std::to_string(static_cast<int>(layout.arithmetic()));
}

PackedWeights pack_plain(const PanelLayout& layout, Index matrices, const PanelSource& source, const Tensor& weights,
                         const Compilation& compilation) {
  const auto fill = [&](const Tensor& words) {
    write_plain_panels(layout, matrices, source, words.data<float>().data(), compilation.workers);
  };
  return {layout, compilation.packer.pack(form_of(layout, "panels"), {weights}, f32, {matrices, layout.size()}, fill)};
}

}  // namespace

PanelLayout::PanelLayout(Arithmetic arithmetic, Panels panels, Index depth, Index most_plain_terms)
    : arithmetic_(arithmetic),
      panels_(panels),
      depth_(depth),
      block_depth_(block_depth_for(
          depth, is_scaled() ? scaled_block_words * ScaledSum{arithmetic}.terms_per_word() : most_plain_terms)),
      blocks_(std::max<Index>(ceil_div(depth, block_depth_), 1)) {}

PanelLayout PanelLayout::in_blocks(Arithmetic arithmetic, Panels panels, Index depth, Index terms) {
  PanelLayout layout(arithmetic, panels, depth);
  layout.block_depth_ = terms;
  layout.blocks_ = depth / terms;
  return layout;
}

PanelLayout PanelLayout::of_planes(Arithmetic arithmetic, Panels panels, Index planes, Index channels) {
  PanelLayout layout = in_blocks(arithmetic, panels, planes * channels, channels);
  layout.shares_factors_ = true;
  return layout;
}

PanelLayout PanelLayout::as_plain() const {
  PanelLayout layout = *this;
  layout.arithmetic_ = Arithmetic::plain;
  return layout;
}

Index PanelLayout::start(Index panel, Index block) const {
  const Index panel_rows = (blocks_ - 1) * rows(0) + rows(blocks_ - 1);
  return factor_words(*this) + panels_.first_column(panel) * panel_rows + block * rows(0) * panels_.width(panel);
}

Lookahead PanelLayout::part(const float* matrix, Index panel, Index block) const {
  if (panel == panels_.count()) return {};
  return {matrix + start(panel, block), rows(block) * panels_.width(panel) * Index{sizeof(float)}};
}

float PanelLayout::weight(const float* matrix, Index panel, Index term, Index column) const {
  const Index block = term / block_depth_;
  const Index place = term % block_depth_;
  const Index width = panels_.width(panel);
  const float* const words = matrix + start(panel, block) + column;
  if (!is_scaled()) return words[place * width];
  const Index steps = sum(block).steps();
  const Index word = place / sum(block).terms_per_word();
  float value = words[(ScaledSum::extra_words + word % steps * 3 + word / steps) * width];
  if (is_integer(arithmetic_)) value = std::bit_cast<std::array<std::int16_t, 2>>(value)[place % 2];
  return value * words[0] * matrix[factors(block) + place];
}

void write_plain_panels(const PanelLayout& layout, Index matrices, const PanelSource& source, float* to,
                        Workers& workers) {
  const Panels& panels = layout.panels();
  workers.for_ranges(matrices * panels.count(), layout.depth() * panels.widest(), [&](Index begin, Index end, int) {
    for (Index item = begin; item < end; ++item) {
      const Index matrix = item / panels.count();
      const Index panel = item % panels.count();
      source(matrix, panel, to + matrix * layout.size() + layout.start(panel, 0));
    }
  });
}

PackedWeights pack_weights(const PanelLayout& layout, Index matrices, const PanelSource& source, const Tensor& weights,
                           const Compilation& compilation) {
  if (!layout.is_scaled()) return pack_plain(layout, matrices, source, weights, compilation);
  // The last number says whether the weights suit the arithmetic.
  const Index per_matrix = factor_words(layout);
  const Tensor survey = compilation.packer.pack(
      form_of(layout, "factors"), {}, f32, {matrices * per_matrix + 1}, [&](const Tensor& tensor) {
        const std::span<float> factors = tensor.data<float>();
        std::ranges::fill(factors, 0.F);
        factors.back() = find_factors(layout, matrices, source, compilation.workers, factors) ? 1 : 0;
      });
  const std::span<const float> factors = survey.data<float>();
  if (factors.back() == 0) return pack_plain(layout.as_plain(), matrices, source, weights, compilation);

  const auto fill = [&](const Tensor& words) {
    const auto start_of = [&](Index matrix) { return words.data<float>().data() + matrix * layout.size(); };
    for (Index matrix = 0; matrix < matrices; ++matrix) {
      std::ranges::copy(factors.subspan(matrix * per_matrix, per_matrix), start_of(matrix));
    }
    for_each_plain_block(
        layout, matrices, source, compilation.workers, [&](Index matrix, Index panel, Index block, PlainPanel plain) {
          scale_panel(plain, start_of(matrix) + layout.factors(block), start_of(matrix) + layout.start(panel, block));
        });
  };
  return {layout, compilation.packer.pack(form_of(layout, "panels"), {weights}, f32, {matrices, layout.size()}, fill)};
}

PackedWeights pack_weights(const PanelLayout& layout, const Packing& packing, const Tensor& weights,
                           const Compilation& compilation) {
  const auto source = [&](Index matrix, Index panel, float* to) {
    pack_panel(packing.source, weights.data<float>().data() + packing.starts[matrix], layout.panels(), panel, to);
  };
  return pack_weights(layout, std::ssize(packing.starts), source, weights, compilation);
}

PackedWeights pack_weights(Arithmetic arithmetic, const Packing& packing, const Tensor& weights,
                           const Compilation& compilation) {
  // Paired tiles are shorter, so they read more weights from the second level cache. Narrower panels make up for that.
  constexpr Index narrow_vectors = 3;
  constexpr Index least_columns = 384;
  const Index columns = packing.panels.total_columns();
  const Panels panels = is_paired(arithmetic) && columns >= least_columns
                            ? Panels(columns, compilation.threads, narrow_vectors)
                            : packing.panels;
  return pack_weights({arithmetic, panels, packing.source.depth()}, packing, weights, compilation);
}

}  // namespace tercet::cpu
