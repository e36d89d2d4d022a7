#include "plugins/fpga_dla/runtime/host_format.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// Calls `visit(lane, element)` with the places of each lane that holds an element, and of that element.
template <class Visit>
void for_each_lane(const Layout& layout, int c_vec, Visit visit) {
  const Extent& extent = layout.extent;
  const std::int64_t positions = extent.height * extent.width;
  const std::int64_t channel_stride = layout.is_channels_last ? 1 : positions;
  const std::int64_t position_stride = layout.is_channels_last ? extent.channels : 1;
  const std::int64_t image_stride = layout.image_stride.value_or(extent.channels * positions);
  std::int64_t place = 0;
  for (std::size_t first = 0; first < layout.lanes.size(); first += c_vec) {
    const std::span<const Lane> block = std::span(layout.lanes).subspan(first, c_vec);
    for (std::int64_t image = 0; image < extent.images; ++image) {
      for (std::int64_t row = 0; row < layout.rows; ++row) {
        for (std::int64_t column = 0; column < layout.columns; ++column) {
          for (const Lane& lane : block) {
            const std::int64_t y = row * layout.row_step + lane.y;
            const std::int64_t x = column * layout.column_step + lane.x;
            if (lane.channel >= 0 && y >= 0 && y < extent.height && x >= 0 && x < extent.width) {
              visit(place,
                    image * image_stride + lane.channel * channel_stride + (y * extent.width + x) * position_stride);
            }
            ++place;
          }
        }
      }
    }
  }
}

}  // namespace

void Transfer::prepare(const Layout& layout) {
  address = layout.address;
  lanes.assign(layout.lanes.size() * layout.extent.images * layout.rows * layout.columns, 0);
}

void pack(std::span<const float> elements, const Layout& layout, const Architecture& architecture, Transfer& words) {
  words.prepare(layout);
  Rounder round;
  for_each_lane(layout, architecture.c_vec, [&](std::int64_t lane, std::int64_t element) {
    const float value = elements[element];
    if (std::isfinite(value)) words.lanes[lane] = round.narrow(round(value), architecture.mantissa_bits);
    if (!std::isfinite(value) || round.overflowed()) fail("{} does not fit {}", value, describe_features(architecture));
  });
}

std::string describe_features(const Architecture& architecture) {
  const auto largest = static_cast<int>(value_of(largest_narrow(architecture.mantissa_bits)));
  return fmt::format("the overlay's FP{}, which ends at {},{:03}", architecture.stored_feature_bits(), largest / 1000,
                     largest % 1000);
}

void unpack(const Transfer& words, const Layout& layout, int c_vec, std::span<float> elements) {
  for_each_lane(layout, c_vec, [&](std::int64_t lane, std::int64_t element) {
    elements[element] = static_cast<float>(value_of(words.lanes[lane]));
  });
}

}  // namespace tercet::fpga
