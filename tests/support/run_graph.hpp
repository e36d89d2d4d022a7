#pragma once

#include <vector>

#include "tercet/plugin/graph.hpp"
#include "tercet/tercet.hpp"

namespace tercet::test {

/// Sets the inputs in order, runs, and gives copies of the outputs.
std::vector<Tensor> run_request(InferRequest& request, const std::vector<Tensor>& inputs, std::size_t output_count = 1);

/// Compiles, and runs once. By default that is on the reference kernels with the passes off.
std::vector<Tensor> run_model(const Model& model, const std::vector<Tensor>& inputs,
                              std::string_view device = "REFERENCE",
                              const CompileOptions& options = {.optimize = false});

inline std::vector<Tensor> run_graph(Graph graph, const std::vector<Tensor>& inputs,
                                     std::string_view device = "REFERENCE",
                                     const CompileOptions& options = {.optimize = false}) {
  return run_model(Model(std::move(graph), "test"), inputs, device, options);
}

}  // namespace tercet::test
