// The application API for Python. Arrays are shared, not copied, and every call that takes time releases the GIL.

#include "python/bindings.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace tercet::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Sizes = std::vector<std::optional<std::int64_t>>;
using Shapes = std::map<std::string, Sizes>;
using Samples = std::vector<std::map<std::string, nb::object>>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

Dim to_dim(std::optional<std::int64_t> size) { return size.value_or(-1) == -1 ? Dim() : Dim(*size); }

InputShapes to_shapes(const Shapes& shapes) {
  InputShapes result;
  for (const auto& [name, sizes] : shapes) {
    PartialShape& shape = result[name];
    for (const auto size : sizes) shape.push_back(to_dim(size));
  }
  return result;
}

std::vector<SampleInputs> to_samples(const Samples& samples) {
  std::vector<SampleInputs> result;
  for (const auto& sample : samples) {
    SampleInputs& inputs = result.emplace_back();
    for (const auto& [name, array] : sample) inputs[name] = copy_array(array);
  }
  return result;
}

Sizes sizes_of(const Port& port) {
  Sizes sizes;
  for (const Dim size : port.shape) sizes.push_back(size.known() ? std::optional(size.value()) : std::nullopt);
  return sizes;
}

/// `names` are in the order of the enumerators.
template <class Enum>
void bind_enum(nb::module_& module, const char* name, std::initializer_list<const char*> names) {
  nb::enum_<Enum> type(module, name);
  for (int value = 0; const char* const each : names) type.value(each, static_cast<Enum>(value++));
}

void bind_options(nb::module_& module) {
  bind_enum<ElementType>(
      module, "ElementType",
      {"boolean", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "bf16", "f32", "f64"});
  bind_enum<Hint>(module, "Hint", {"latency", "throughput"});
  bind_enum<Precision>(module, "Precision", {"f32", "f16", "bf16", "bfp16"});
  bind_enum<Layout>(module, "Layout", {"nchw", "nhwc"});
  bind_enum<Color>(module, "Color", {"rgb", "bgr", "gray", "nv12"});
  bind_enum<Resize>(module, "Resize", {"none", "stretch", "letterbox"});

  const CompileOptions usual;
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(
          "__init__",
          [](CompileOptions* self, Hint hint, Precision precision, int streams, int threads, bool profiling,
             bool optimize, const std::string& image, const std::map<std::string, std::string>& affinity,
             const std::optional<Path>& cache_dir, bool tune, std::optional<double> max_error, const Samples& samples) {
            new (self) CompileOptions{hint,    precision, streams,
                                      threads, profiling, optimize,
                                      image,   affinity,  cache_dir.value_or(Path()),
                                      tune,    max_error, to_samples(samples)};
          },
          nb::kw_only(), "hint"_a = usual.hint, "precision"_a = usual.precision, "streams"_a = usual.streams,
          "threads"_a = usual.threads, "profiling"_a = usual.profiling, "optimize"_a = usual.optimize,
          "image"_a = usual.image, "affinity"_a = usual.affinity, "cache_dir"_a = nb::none(), "tune"_a = usual.tune,
          "max_error"_a = nb::none(), "samples"_a = nb::tuple())
      .def_ro("hint", &CompileOptions::hint)
      .def_ro("precision", &CompileOptions::precision)
      .def_ro("streams", &CompileOptions::streams)
      .def_ro("threads", &CompileOptions::threads)
      .def_ro("image", &CompileOptions::image);
}

void bind_records(nb::module_& module) {
  nb::class_<Port>(module, "Port")
      .def_prop_ro("name", &Port::name)
      .def_ro("names", &Port::names)
      .def_ro("type", &Port::type)
      .def_prop_ro("shape", sizes_of, "None is an unknown size.")
      .def("__repr__", [](const Port& port) {
        return "<Port '" + port.name() + "' " + std::string(to_string(port.type)) + ' ' + to_string(port.shape) + '>';
      });
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("description", &DeviceInfo::description)
      .def_ro("precisions", &DeviceInfo::precisions)
      .def_ro("fault", &DeviceInfo::fault)
      .def("__repr__",
           [](const DeviceInfo& device) { return "<DeviceInfo " + device.name + ": " + device.description + '>'; });
  nb::class_<LayerPlacement>(module, "LayerPlacement")
      .def_ro("layers", &LayerPlacement::layers)
      .def_ro("op", &LayerPlacement::op)
      .def_ro("device", &LayerPlacement::device)
      .def_ro("reason", &LayerPlacement::reason)
      .def_ro("part", &LayerPlacement::part);
  nb::class_<ImageRank>(module, "ImageRank")
      .def_ro("image", &ImageRank::image)
      .def_ro("format", &ImageRank::format)
      .def_ro("fault", &ImageRank::fault)
      .def_ro("share", &ImageRank::share)
      .def_ro("cycles", &ImageRank::cycles)
      .def_ro("seconds", &ImageRank::seconds)
      .def_ro("host_seconds", &ImageRank::host_seconds)
      .def_ro("bound", &ImageRank::bound)
      .def_ro("weight_bytes", &ImageRank::weight_bytes)
      .def_ro("error", &ImageRank::error)
      .def_ro("is_chosen", &ImageRank::is_chosen);
  nb::class_<LayerCounter>(module, "LayerCounter")
      .def_ro("layers", &LayerCounter::layers)
      .def_ro("op", &LayerCounter::op)
      .def_ro("kernel", &LayerCounter::kernel)
      .def_ro("device", &LayerCounter::device)
      .def_ro("macs", &LayerCounter::macs)
      .def_prop_ro("seconds",
                   [](const LayerCounter& counter) { return std::chrono::duration<double>(counter.time).count(); });
}

/// A model that changes does so with the GIL held, and what runs without it works on a copy.
void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy)
      .def(
          "reshape", [](Model& model, const Shapes& shapes) { model.reshape(to_shapes(shapes)); }, "shapes"_a)
      .def(
          "set_batch", [](Model& model, std::optional<std::int64_t> batch) { model.set_batch(to_dim(batch)); },
          "batch"_a.none())
      .def(
          "save",
          [](const Model& model, const Path& path, bool compress_to_fp16) {
            unlocked(model, [&](const Model& copy) { copy.save(path, {.compress_to_fp16 = compress_to_fp16}); });
          },
          "path"_a, nb::kw_only(), "compress_to_fp16"_a = false);

  const Preprocessing usual;
  using Size = std::optional<std::int64_t>;
  module.def(
      "preprocess",
      [](const Model& model, const std::string& input, std::optional<ElementType> type, std::optional<Layout> layout,
         std::optional<Color> color, Resize resize, bool antialias, double padding, Size height, Size width,
         const std::vector<double>& mean, const std::vector<double>& scale, Color model_color,
         std::optional<Layout> model_layout) {
        return preprocess(model, {input, type, layout, color, resize, antialias, padding, to_dim(height), to_dim(width),
                                  mean, scale, model_color, model_layout});
      },
      "model"_a, nb::kw_only(), "input"_a = usual.input, "type"_a = nb::none(), "layout"_a = nb::none(),
      "color"_a = nb::none(), "resize"_a = usual.resize, "antialias"_a = usual.antialias, "padding"_a = usual.padding,
      "height"_a = nb::none(), "width"_a = nb::none(), "mean"_a = usual.mean, "scale"_a = usual.scale,
      "model_color"_a = usual.model_color, "model_layout"_a = nb::none());
}

void bind_binarizing(nb::module_& module) {
  nb::class_<BinarizedLayer>(module, "BinarizedLayer")
      .def_ro("name", &BinarizedLayer::name)
      .def_ro("op", &BinarizedLayer::op)
      .def_ro("weight_error", &BinarizedLayer::weight_error)
      .def_ro("reason", &BinarizedLayer::reason);
  nb::class_<Binarized>(module, "Binarized")
      .def_ro("model", &Binarized::model)
      .def_ro("layers", &Binarized::layers)
      .def_ro("output_errors", &Binarized::output_errors);
  module.def(
      "binarize",
      [](const Model& model, const std::vector<std::string>& keep_float, const Samples& samples) {
        const BinarizeOptions options{keep_float, to_samples(samples)};
        return unlocked(model, [&](const Model& copy) { return binarize(copy, options); });
      },
      "model"_a, nb::kw_only(), "keep_float"_a = nb::tuple(), "samples"_a = nb::tuple());
}

void bind_core(nb::module_& module) {
  nb::class_<CompiledModel>(module, "CompiledModel")
      .def_prop_ro("inputs", &CompiledModel::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &CompiledModel::outputs, nb::rv_policy::copy)
      .def_prop_ro("device", &CompiledModel::device)
      .def_prop_ro("device_reason", &CompiledModel::device_reason)
      .def_prop_ro("was_precompiled", &CompiledModel::was_precompiled)
      .def_prop_ro("options", &CompiledModel::options, nb::rv_policy::copy)
      .def_prop_ro("optimal_request_count", &CompiledModel::optimal_request_count)
      .def("create_infer_request", [](const CompiledModel& compiled) { return new Request(compiled); }, Unlocked());

  using Options = const std::optional<CompileOptions>&;
  const auto device = "device"_a = "CPU";
  const auto options = "options"_a = nb::none();
  nb::class_<Core>(module, "Core")
      .def(nb::init<>())
      .def(
          "read_model",
          [](const Core& core, const Path& path, const std::optional<Path>& weights, const Shapes& inputs,
             const std::vector<std::string>& outputs, bool random_weights, int frame_subsampling) {
            return core.read_model(path, weights.value_or(Path()),
                                   {to_shapes(inputs), outputs, random_weights, frame_subsampling});
          },
          "path"_a, "weights"_a = nb::none(), nb::kw_only(), "inputs"_a = Shapes(),
          "outputs"_a = std::vector<std::string>(), "random_weights"_a = false, "frame_subsampling"_a = 1, Unlocked())
      .def(
          "read_model_from_memory",
          [](const Core& core, const nb::bytes& model, const nb::bytes& weights) {
            const auto span_of = [](const nb::bytes& bytes) {
              return std::span(static_cast<const std::byte*>(bytes.data()), bytes.size());
            };
            const std::array files{span_of(model), span_of(weights)};
            const nb::gil_scoped_release release;
            return core.read_model_from_memory(files[0], files[1]);
          },
          "model"_a, "weights"_a = nb::bytes(""))
      .def(
          "compile_model",
          [](const Core& core, const Model& model, std::string_view name, Options given) {
            return unlocked(model, [&](const Model& copy) {
              return core.compile_model(copy, name, given.value_or(CompileOptions()));
            });
          },
          "model"_a, device, options)
      .def(
          "compile_model",
          [](const Core& core, const Path& path, std::string_view name, Options given) {
            return core.compile_model(path, name, given.value_or(CompileOptions()));
          },
          "model"_a, device, options, Unlocked())
      .def(
          "query_model",
          [](const Core& core, const Model& model, std::string_view name, Options given) {
            return unlocked(model, [&](const Model& copy) {
              return core.query_model(copy, name, given.value_or(CompileOptions()));
            });
          },
          "model"_a, device, options)
      .def(
          "rank_images",
          [](const Core& core, const Model& model, std::string_view name, Options given) {
            return unlocked(model, [&](const Model& copy) {
              return core.rank_images(copy, name, given.value_or(CompileOptions()));
            });
          },
          "model"_a, "device"_a = "HETERO:FPGA,CPU", options)
      .def(
          "export_model",
          [](const Core& core, const Model& model, const Path& path, std::string_view name, Options given) {
            unlocked(model,
                     [&](const Model& copy) { core.export_model(copy, path, name, given.value_or(CompileOptions())); });
          },
          "model"_a, "path"_a, device, options)
      .def("import_model", &Core::import_model, "path"_a, Unlocked())
      .def("devices", &Core::devices, Unlocked());
}

}  // namespace
}  // namespace tercet::python

NB_MODULE(_tercet, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace tercet::python;
  // A callback that refers to its own request keeps it to the end, which is no fault to report.
  nb::set_leak_warnings(false);
  const nb::exception<tercet::Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<tercet::Cancelled> cancelled(module, "Cancelled", error);
  module.def("version", tercet::version);
  bind_options(module);
  bind_records(module);
  bind_model(module);
  bind_binarizing(module);
  bind_request(module);
  bind_core(module);
}
