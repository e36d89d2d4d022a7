#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plugins/fpga_dla/compiler/program.hpp"
#include "plugins/fpga_dla/isa/half.hpp"

// Between row-major f32 on the host, and the overlay's words.
namespace tercet::fpga {

/// Words that go to a job's data, or come from it.
struct Transfer {
  std::int64_t address = 0;
  std::vector<Half> lanes;

  /// Makes room for `layout`.
  void prepare(const Layout& layout);
};

/// Rounds to the image's format. Throws, giving the value, if an element is not finite or too large for it.
void pack(std::span<const float> elements, const Layout& layout, const Architecture& architecture, Transfer& words);

/// As in "the overlay's FP16, which ends at 65,504".
std::string describe_features(const Architecture& architecture);

void unpack(const Transfer& words, const Layout& layout, int c_vec, std::span<float> elements);

}  // namespace tercet::fpga
