#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "tercet/plugin/device.hpp"

namespace tercet {

/// A device's plan, with what core worked out for the same sizes.
struct CachedPlan {
  std::unique_ptr<Plan> plan;
  /// The device's inputs: results of shape arithmetic, and null where the stage's own input goes.
  std::vector<Tensor> folded_inputs;
  std::vector<TensorInfo> outputs;
};

/// The plans of one request and stage. The least recently used go when there are too many, or too large.
class PlanCache {
 public:
  static constexpr std::size_t max_plans = 512;
  static constexpr std::size_t max_bytes = std::size_t{64} << 20U;

  /// Null if there is none. The result stays valid until the next `insert`.
  const CachedPlan* find(std::string_view key);
  const CachedPlan& insert(std::string key, CachedPlan plan);

 private:
  struct Entry {
    std::string key;
    CachedPlan plan;
    std::size_t bytes;
  };

  /// The most recently used first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace tercet
