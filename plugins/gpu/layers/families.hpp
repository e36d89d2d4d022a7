#pragma once

#include "plugins/gpu/planner.hpp"
#include "tercet/plugin/ops.hpp"

// The ops that have kernels, apart from the elementwise ones.
namespace tercet::gpu {

std::string reals_only(const Node& node, const Readers& readers);
inline std::string any_type(const Node& /*node*/, const Readers& /*readers*/) { return {}; }

struct Family {
  std::vector<const Op*> ops;
  PlanFunction (*compile)(Draft&);
  std::string (*refusal)(const Node&, const Readers&) = reals_only;
  bool takes_links = true;
  /// So many of its first inputs are read in the type that products read.
  std::size_t stored_inputs = 0;
  /// Whether its output is made of its input's elements, or their means, so that both may be stored alike.
  bool passes_data_on = false;
};

std::vector<Family> product_families();
std::vector<Family> window_families();
std::vector<Family> row_families();
std::vector<Family> movement_families();
std::vector<Family> sampling_families();

}  // namespace tercet::gpu
