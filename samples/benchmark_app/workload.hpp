#pragma once

#include <string>
#include <vector>

#include "samples/benchmark_app/settings.hpp"

namespace tercet::apps {

/// The inputs of one inference.
struct Feed {
  std::vector<Tensor> tensors;
  /// The place of its shapes in `Workload::shape_groups`.
  std::size_t group = 0;
  /// What it adds to the frames that throughput counts.
  std::int64_t frames = 1;
};

struct ShapeGroup {
  /// Such as "ids[1,8],mask[1,8]".
  std::string name;
  std::size_t first_feed = 0;
};

/// What every device is given, in turn and over again. All of it is in memory before timing starts.
struct Workload {
  std::vector<Feed> feeds;
  std::vector<ShapeGroup> shape_groups;
};

/// Inputs that have no file get seeded random values.
Workload make_workload(const Settings& settings, const std::vector<Port>& inputs, const InputFiles& files);

}  // namespace tercet::apps
