#include "plugins/fpga_dla/runtime/host_format.hpp"

#include <cmath>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// The least value that rounds to more than the largest FP16.
constexpr float half_limit = 65520;

/// Calls `visit(lane, element)` with the places of each lane that holds an element, and of that element.
template <class Visit>
void for_each_lane(const Layout& layout, int c_vec, Visit visit) {
  const Extent& extent = layout.extent;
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
              visit(place, ((image * extent.channels + lane.channel) * extent.height + y) * extent.width + x);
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

void pack(std::span<const float> elements, const Layout& layout, int c_vec, Transfer& words) {
  words.prepare(layout);
  Rounder round;
  for_each_lane(layout, c_vec, [&](std::int64_t lane, std::int64_t element) {
    const float value = elements[element];
    if (!(std::abs(value) < half_limit)) fail("{} does not fit the overlay's FP16, which ends at 65,504", value);
    words.lanes[lane] = round(value);
  });
}

void unpack(const Transfer& words, const Layout& layout, int c_vec, std::span<float> elements) {
  for_each_lane(layout, c_vec, [&](std::int64_t lane, std::int64_t element) {
    elements[element] = static_cast<float>(value_of(words.lanes[lane]));
  });
}

}  // namespace tercet::fpga
