#include "tercet/core.hpp"

#include "core/images/choice.hpp"
#include "core/loading/compilation.hpp"
#include "core/loading/formats.hpp"
#include "core/passes/branch_checks.hpp"
#include "core/runtime/device_registry.hpp"
#include "core/runtime/streams.hpp"
#include "core/support/budget.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::uint64_t max_random_bytes = std::uint64_t{8} << 30U;

Model read_source(const ModelSource& source, const std::string& name, const ReadOptions& options) {
  Graph graph;
  try {
    within_budget(options.random_weights ? Budget{.bytes = max_random_bytes} : Budget{}, [&] {
      grant_for_file(source.model.size() + source.weights.size(), "given");
      graph = passes::keep_branch_checks(importer_for(source, options)(source, options));
    });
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
  return compile_model(Model(model), device, options);
}

CompiledModel Core::compile_model(Model&& model, std::string_view device, const CompileOptions& options) const {
  return CompiledModel(compile_program(Origin(std::move(model)), select_devices(*devices_, device, options)));
}

CompiledModel Core::compile_model(const std::filesystem::path& path, std::string_view device,
                                  const CompileOptions& options) const {
  const Selection selection = select_devices(*devices_, device, options);
  return CompiledModel(compile_program({path, [&] { return read_model(path); }}, selection));
}

std::vector<LayerPlacement> Core::query_model(const Model& model, std::string_view device,
                                              const CompileOptions& options) const {
  return place_layers(model, select_devices(*devices_, device, options));
}

std::vector<ImageRank> Core::rank_images(const Model& model, std::string_view device,
                                         const CompileOptions& options) const {
  const Selection selection = select_devices(*devices_, device, options);
  std::vector<ImageRank> ranks;
  try {
    with_threads(selection.options().threads, [&] { ranks = tercet::rank_images(model, selection); });
  } catch (...) {
    rethrow_with_context(model.source());
  }
  return ranks;
}

void Core::export_model(const Model& model, const std::filesystem::path& path, std::string_view device,
                        const CompileOptions& options) const {
  export_program(model, select_devices(*devices_, device, options), {std::string(device), options}, path);
}

CompiledModel Core::import_model(const std::filesystem::path& path) const {
  const std::optional<ExportSettings> settings = read_export_settings(path);
  if (settings) return compile_model(path, settings->device, settings->options);
  map_file(path);  // Throws the cause, if the file cannot be read.
  fail("{}: this is no exported model; compile_model takes it if it is a model of another kind", path.string());
}

void Core::add_device(std::shared_ptr<const Device> device) { devices_->add(std::move(device)); }

std::vector<DeviceInfo> Core::devices() const { return devices_->list(); }

}  // namespace tercet
