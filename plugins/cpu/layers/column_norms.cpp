#include "plugins/cpu/layers/column_norms.hpp"

#include <algorithm>
#include <cmath>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/simd/columns.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// Blocks of about this many elements stay in the first level cache from one pass to the next.
constexpr Index block_elements = 4096;
constexpr Index least_block_rows = 32;
/// With more classes than this, a softmax is worth a copy that puts them side by side.
constexpr Index most_strided_classes = 96;

/// A tensor as [image][pixel][channel], where a norm takes all pixels of a group of neighbouring channels.
struct Groups {
  Address x;
  Index stride;
  Index images, pixels, channels, group_size;

  Index blocks() const { return ceil_div(pixels, std::max(block_elements / channels, least_block_rows)); }
  Span block(Index index) const { return Span{0, pixels}.part(index, blocks()); }
  const float* at(const Frame& frame, Index row) const { return frame.at(x) + row * stride; }
};

/// Joins the moments of one image's blocks, [block][2][channel], into a row of means and a row of scales.
void join_moments(const Groups& groups, Standardization how, const float* moments, float* out) {
  const auto count = static_cast<double>(groups.pixels * groups.group_size);
  for (Index first = 0; first < groups.channels; first += groups.group_size) {
    const auto sum = [&](const auto& term) {
      double total = 0;
      for (Index block = 0; block < groups.blocks(); ++block) {
        const auto rows = static_cast<double>(groups.block(block).size());
        const float* const means = moments + 2 * block * groups.channels + first;
        for (Index place = 0; place < groups.group_size; ++place)
          total += term(rows, means[place], means[groups.channels + place]);
      }
      return total / count;
    };
    const double mean = sum([](double rows, double own, double) { return rows * own; });
    const double variance =
        sum([&](double rows, double own, double squares) { return squares + rows * (own - mean) * (own - mean); });
    const double scale = how.divide ? 1 / (std::sqrt(variance + how.inside) + how.outside) : 1;
    std::fill_n(out + first, groups.group_size, static_cast<float>(mean));
    std::fill_n(out + groups.channels + first, groups.group_size, static_cast<float>(scale));
  }
}

/// Gives [image][2][channel]: means and scales.
Address plan_statistics(Planner& planner, const Groups& groups, Standardization how) {
  const Index pair = 2 * groups.channels;
  const Index blocks = groups.blocks();
  const Address moments = planner.temporary(f32, {groups.images * blocks * pair}, {0}).address;
  const Address joined = planner.temporary(f32, {groups.images * pair}, {0}).address;
  planner.add_step("reduce", [=](const Frame& frame) {
    frame.workers.for_ranges(groups.images * blocks, groups.block(0).size() * pair, [&](Index begin, Index end, int) {
      for (Index item = begin; item < end; ++item) {
        const Span rows = groups.block(item % blocks);
        column_moments({groups.at(frame, item / blocks * groups.pixels + rows.begin), groups.stride,
                        frame.at(moments) + item * pair, groups.channels, rows.size(), groups.channels});
      }
    });
    frame.workers.for_ranges(groups.images, 8 * blocks * pair, [&](Index begin, Index end, int) {
      for (Index image = begin; image < end; ++image)
        join_moments(groups, how, frame.at(moments) + image * blocks * pair, frame.at(joined) + image * pair);
    });
  });
  return joined;
}

}  // namespace

bool plan_standardized_columns(Planner& planner, const Ints& axes, Standardization how) {
  const View x = planner.input(0);
  const Order order = x.order();
  const auto reduced = [&](Index axis) { return std::ranges::count(axes, axis) != 0; };
  const auto group_end = std::find_if_not(order.rbegin(), order.rend(), reduced);
  const auto channels_end = std::find_if(group_end, order.rend(), reduced);
  const auto pixels_end = std::find_if_not(channels_end, order.rend(), reduced);
  const auto size = [&](const auto& from, const auto& to) { return x.size(Ints(from, to)); };
  const Layout layout = Layout::matrix(order, channels_end - order.rbegin());
  const std::optional<Index> stride = x.row_stride(order, layout.column_axes);
  const Index pixels = size(channels_end, pixels_end);
  const Index group_size = size(order.rbegin(), group_end);
  if (!stride || pixels == 1 || pixels * group_size != x.size(axes)) return false;

  const Groups groups{x.address, *stride, size(pixels_end, order.rend()), pixels, size(order.rbegin(), channels_end),
                      group_size};
  const Address joined = plan_statistics(planner, groups, how);
  const Destination out(planner, layout, false);
  RowKernel kernel = out.describe_rows(groups.images * pixels);
  kernel.input = x.address;
  kernel.run = [=, subtract = pointwise_of(ops::Subtract), multiply = pointwise_of(ops::Multiply)](const Frame& frame,
                                                                                                   Span rows, int) {
    for (Index row = rows.begin, count = 0; row < rows.end; row += count) {
      count = std::min({ceil_div(block_elements, groups.channels), rows.end - row, pixels - row % pixels});
      const float* const means = frame.at(joined) + row / pixels * 2 * groups.channels;
      float* const to = out.at(frame, row, 0);
      const auto apply = [&](const Pointwise& function, Rows from, const float* operand) {
        apply_pointwise({function, from, {operand}, to, out.stride(), count, groups.channels});
      };
      apply(subtract, {groups.at(frame, row), groups.stride}, means);
      apply(multiply, {to, out.stride()}, means + groups.channels);
      out.complete(frame, row, 0, count, groups.channels);
    }
  };
  kernel.cycles += static_cast<double>(x.size()) / 4;
  planner.add_step("normalize", std::move(kernel));
  return true;
}

bool plan_softmax_columns(Planner& planner, Index axis) {
  const View source = planner.input(0);
  const Index classes = source.shape[axis];
  const Index places = source.size(axis_range(axis + 1, source.rank()));
  const Index lanes = vector_unit().lanes;
  if (places < lanes || classes > (source.is_contiguous(axis) ? lanes : most_strided_classes)) return false;

  const Layout layout = Layout::dense(row_major(source.rank()));
  const Address x = planner.arranged(source, layout).address;
  const Address out = planner.output(layout).address;
  const Index strips = ceil_div(places, lanes);
  planner.add_step("softmax", [=, items = source.size() / classes / places * strips](const Frame& frame) {
    frame.workers.for_ranges(items, 4 * classes * lanes, [&](Index begin, Index end, int) {
      for (Index item = begin, count = 0; item < end; item += count) {
        count = std::min(end - item, strips - item % strips);
        const Index place = item % strips * lanes;
        const Index offset = item / strips * classes * places + place;
        softmax_columns({frame.at(x) + offset, places, frame.at(out) + offset, places, classes,
                         std::min(count * lanes, places - place)});
      }
    });
  });
  return true;
}

}  // namespace tercet::cpu
