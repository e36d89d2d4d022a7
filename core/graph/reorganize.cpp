#include "tercet/plugin/reorganize.hpp"

#include "tercet/plugin/fail.hpp"

namespace tercet {

Value reorganize(const LayerBuilder& build, Value x, std::int64_t stride) {
  if (x.rank() != 4 || stride < 1) fail("it needs an input of rank 4 and a positive stride");
  const Value step = build.integers({stride});
  const Value batch = build.sizes(x, {0});
  const Value rest = build.integers({-1});
  const Value blocks =
      build.reshape_to(x, build.concat({batch, rest, build.sizes(x, {2}), step, build.sizes(x, {3}), step}, 0));
  const Value channels = build.multiply(build.sizes(x, {1}), build.multiply(step, step));
  return build.reshape_to(build.transpose(blocks, {0, 3, 5, 1, 2, 4}),
                          build.concat({batch, channels, build.divide(build.sizes(x, {2, 3}), step)}, 0));
}

}  // namespace tercet
