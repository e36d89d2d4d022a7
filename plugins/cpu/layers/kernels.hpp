#pragma once

#include <optional>

#include "plugins/cpu/layer.hpp"
#include "plugins/cpu/packer.hpp"
#include "plugins/cpu/workers.hpp"
#include "tercet/options.hpp"

namespace tercet::cpu {

/// How a node is to run.
struct Kernel {
  PlanFunction plan;
  /// Whether the elementwise nodes after it should be fused into its layer.
  bool takes_links = false;
  /// The constant inputs that `plan` holds in a form of its own.
  std::optional<std::size_t> packed_input{};
  std::optional<std::size_t> second_packed_input{};
};

struct Compilation {
  const Readers& readers;
  /// For packing weights.
  Workers& workers;
  /// The threads that one request will have.
  int threads;
  /// Every packed form is made through this, so that the cache can keep it.
  Packer packer;
  Precision precision;
};

// Each gives a kernel if the node is one that it runs, and packs its weights.
std::optional<Kernel> select_convolution(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_integer(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_matmul(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_attention(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_recurrent(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_pooling(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_normalization(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_reduction(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_scan(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_resampling(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_detection(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_movement(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_indexing(const Node& node, const Compilation& compilation);
std::optional<Kernel> select_typed_elementwise(const Node& node, const Compilation& compilation);

/// The op's reference kernel, for any node.
void plan_reference(Planner& planner);

}  // namespace tercet::cpu
