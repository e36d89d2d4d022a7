#include "core/cache/exported.hpp"

#include "core/cache/records.hpp"
#include "core/ir/ir.hpp"
#include "core/passes/bodies.hpp"
#include "core/passes/passes.hpp"
#include "core/runtime/device_registry.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/model_folder.hpp"

namespace tercet {
namespace cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ir_section = "ir";
constexpr std::string_view settings_section = "settings";

std::string to_record(const ExportSettings& settings) {
  const CompileOptions& options = settings.options;
  RecordWriter out;
  out.text(settings.device);
  out.text(to_string(options.precision));
  out.text(options.image);
  for (const int number :
       {int{options.hint == Hint::throughput}, options.streams, options.threads, int{options.optimize}}) {
    out.number(number);
  }
  out.number(std::ssize(options.affinity));
  for (const auto& [layer, device] : options.affinity) {
    out.text(layer);
    out.text(device);
  }
  return out.result();
}

bool is_offered_here(const ExportSettings& settings) {
  try {
    DeviceRegistry devices;
    select_devices(devices, settings.device, {.precision = settings.options.precision});
    return true;
  } catch (const Error&) {
    return false;
  }
}

ExportSettings read_settings(RecordReader in) {
  ExportSettings settings{std::string(in.text())};
  CompileOptions& options = settings.options;
  const std::string_view precision = in.text();
  if (!parse_precision(precision)) fail("it is compiled in the precision '{}', which this Tercet lacks", precision);
  options.precision = *parse_precision(precision);
  options.image = in.text();
  options.hint = in.number() != 0 ? Hint::throughput : Hint::latency;
  options.streams = static_cast<int>(in.number());
  options.threads = static_cast<int>(in.number());
  options.optimize = in.number() != 0;
  for (std::size_t count = in.count(); count > 0; --count) {
    const std::string layer(in.text());
    options.affinity[layer] = in.text();
  }
  if (options.precision != Precision::f32 && !is_offered_here(settings) && is_offered_here({settings.device})) {
    options.precision = Precision::f32;
  }
  return settings;
}

ExportSettings stored_settings(const Archive& archive) {
  return read_settings(RecordReader(archive.read(settings_section).bytes()));
}

}  // namespace

std::string stored_image(const Archive& archive) { return stored_settings(archive).options.image; }

std::string usable_image(const fs::path& exported, const std::string& image) {
  std::error_code missing;
  const bool has_folders = image.find('/') != std::string::npos;
  if (!has_folders && !fs::is_directory(image, missing)) return image;
  const fs::path beside = (fs::absolute(exported).parent_path() / image).lexically_normal();
  try {
    check_in_folder(exported, image);
    for (const fs::directory_entry& file : fs::directory_iterator(beside)) {
      check_in_folder(exported, image / file.path().filename());
    }
  } catch (const std::exception&) {
    return "";
  }
  // A bare name stays, since an installed image goes before a folder of its name.
  return !has_folders && fs::equivalent(image, beside, missing) ? image : beside.string();
}

void write_exported(const std::filesystem::path& path, const Model& model, const ExportSettings& settings,
                    EntryWriter& compiled) {
  std::string xml;
  try {
    // Optimised, the IR shares its weights with the compiled graph; but an affinity needs every layer's name.
    const bool as_it_is = !settings.options.optimize || !settings.options.affinity.empty();
    const auto write = [&](const Graph& graph) {
      return write_ir_text(passes::apply_everywhere(graph, lower_for_ir), compiled.weights());
    };
    xml = as_it_is ? write(model.graph()) : write(optimize(model.graph()));
  } catch (...) {
    rethrow_with_context(model.source());
  }
  ArchiveWriter archive = compiled.finish();
  archive.add(std::string(ir_section), {{to_tensor(xml)}});
  archive.add(std::string(settings_section), {{to_tensor(to_record(settings))}});
  archive.write(path);
}

Graph read_exported(const ModelSource& source, const ReadOptions& options) {
  if (source.weights) fail("an exported model holds its own weights");
  const Archive archive(source.model);
  return read_ir({archive.read(ir_section), {}, archive.read(weights_section), "its section of weights"}, options);
}

}  // namespace cache

std::optional<ExportSettings> read_export_settings(const std::filesystem::path& path) {
  if (std::error_code missing; !is_regular_file(path, missing)) return std::nullopt;
  const Tensor file = map_file(path);
  if (!cache::is_archive(file)) return std::nullopt;
  try {
    ExportSettings settings = cache::stored_settings(cache::Archive(file));
    settings.options.image = cache::usable_image(path, settings.options.image);
    return settings;
  } catch (...) {
    rethrow_with_context(path.string());
  }
}

}  // namespace tercet
