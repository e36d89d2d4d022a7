#include "tercet/core.hpp"

#include "core/runtime/device_registry.hpp"
#include "core/runtime/formats.hpp"
#include "core/runtime/placement.hpp"
#include "core/runtime/program.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

Model read_source(const ModelSource& source, const std::string& name, const ReadOptions& options) {
  Graph graph;
  try {
    graph = importer_for(source, options)(source, options);
  } catch (...) {
    rethrow_with_context(name);
  }
  Model model(std::move(graph), name);
  if (!options.inputs.empty()) model.reshape(options.inputs);
  return model;
}

Tensor copy_bytes(std::span<const std::byte> bytes) { return Tensor::copy_of(u8, {std::ssize(bytes)}, bytes.data()); }

}  // namespace

Core::Core() : devices_(std::make_shared<DeviceRegistry>()) {}

Model Core::read_model(const std::filesystem::path& path, const ReadOptions& options) const {
  return read_model(path, std::filesystem::path(), options);
}

Model Core::read_model(const std::filesystem::path& path, const std::filesystem::path& weights,
                       const ReadOptions& options) const {
  return read_source(open_model(path, weights, options), path, options);
}

Model Core::read_model_from_memory(std::span<const std::byte> model, std::span<const std::byte> weights,
                                   const ReadOptions& options) const {
  return read_source({copy_bytes(model), {}, weights.empty() ? Tensor() : copy_bytes(weights), "the weights in memory"},
                     "the model in memory", options);
}

CompiledModel Core::compile_model(const Model& model, std::string_view device, const CompileOptions& options) const {
  const Target target = resolve_target(*devices_, device, options);
  try {
    return CompiledModel(std::make_shared<const Program>(model, target));
  } catch (...) {
    rethrow_with_context(model.source());
  }
}

CompiledModel Core::compile_model(const std::filesystem::path& path, std::string_view device,
                                  const CompileOptions& options) const {
  return compile_model(read_model(path), device, options);
}

std::vector<LayerPlacement> Core::query_model(const Model& model, std::string_view device,
                                              const CompileOptions& options) const {
  const Target target = resolve_target(*devices_, device, options);
  try {
    return Placement(model.graph(), target).describe(target);
  } catch (...) {
    rethrow_with_context(model.source());
  }
}

std::vector<DeviceInfo> Core::devices() const { return devices_->list(); }

}  // namespace tercet
