#pragma once

#include <random>
#include <set>
#include <string>

#include "tests/support/net.hpp"

// One suite for every device: seeded random layers and graphs, compared with the reference kernels.
namespace tercet::test {

/// A net, with the random choices that it is built from.
class Draw : public Net {
 public:
  /// With `common_links`, `with_links` keeps to a scale, two additions and a clamp, in that order.
  explicit Draw(unsigned seed, bool common_links = false) : seed_(seed), common_links_(common_links), random_(seed) {}

  unsigned seed() const { return seed_; }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  bool chance(int in = 2) { return between(1, in) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Ints list(std::size_t count, std::int64_t low, std::int64_t high);
  Ints permutation(std::size_t rank);
  /// Around the multiples of every vector width.
  std::int64_t width() {
    return pick<std::int64_t>({1, 2, 3, 4, 7, 8, 15, 16, 17, 24, 32, 33, 48, 63, 64, 65, 80, 130});
  }
  Shape shape(std::size_t rank);

  Tensor data(const Shape& shape, double low = -1, double high = 1, ElementType type = f32);
  /// An input of this shape, reached through a transposition, slice or broadcast so that it may lie in any way.
  Value operand(const Shape& shape, double low = -1, double high = 1, ElementType type = f32);
  /// A constant or an operand that broadcasts to `shape`.
  Value broadcasting(Shape shape, ElementType type = f32);
  /// Up to three elementwise ops of the kinds that devices fuse.
  Value with_links(Value x);

  /// The shape that a value has for this net's inputs.
  static Shape shape_of(Value value) { return to_shape(value.shape()); }

 private:
  unsigned seed_;
  bool common_links_;
  std::mt19937 random_;
};

/// What a test asks of the GPU. Its compiler takes about a second for each new kernel, so it gets fewer nets, and
/// they share programs. Those that TERCET_CONFORMANCE_FACTOR adds have any links, and the tiles that the device picks.
struct GpuShare {
  unsigned rounds = 0;
  /// Each must be the start of the name of a kernel that ran.
  std::set<std::string> kernels{};
  /// The nets take turns at these tiles, in f32 and in f16.
  std::vector<std::string> tiles{"gemm_64x32x2"};
  std::vector<std::string> half_tiles{"tensor_64x32x2"};
  bool common_links = true;
};

/// Builds `rounds` nets, each from its own seed, and checks each on every device and in every way that it can run.
/// No layer may fall to a reference kernel, and each of `cpu_kernels` must have run on the CPU at some time. The GPU
/// passes over a net with a layer that it refuses. TERCET_CONFORMANCE_DEVICE names the one device to check.
void check_conformance(unsigned rounds, const std::set<std::string>& cpu_kernels, const GpuShare& gpu,
                       Value (*build)(Draw&), double tolerance = 2e-5);

/// For ops or kernels that only the CPU has.
inline void check_conformance(unsigned rounds, const std::set<std::string>& cpu_kernels, Value (*build)(Draw&),
                              double tolerance = 2e-5) {
  check_conformance(rounds, cpu_kernels, {}, build, tolerance);
}

}  // namespace tercet::test
