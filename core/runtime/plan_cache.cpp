#include "core/runtime/plan_cache.hpp"

namespace tercet {

const CachedPlan* PlanCache::find(std::string_view key) {
  if (entries_.empty() || entries_.front().key != key) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
  }
  return &entries_.front().plan;
}

const CachedPlan& PlanCache::insert(std::string key, CachedPlan plan) {
  std::size_t bytes = key.size() + plan.plan->bytes();
  for (const Tensor& input : plan.folded_inputs) bytes += input.bytes().size();

  while (!entries_.empty() && (entries_.size() >= max_plans || bytes_ + bytes > max_bytes)) {
    bytes_ -= entries_.back().bytes;
    by_key_.erase(entries_.back().key);
    entries_.pop_back();
  }
  entries_.push_front({std::move(key), std::move(plan), bytes});
  by_key_.emplace(entries_.front().key, entries_.begin());
  bytes_ += bytes;
  return entries_.front().plan;
}

}  // namespace tercet
