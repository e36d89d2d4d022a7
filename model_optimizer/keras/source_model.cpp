#include "model_optimizer/keras/source_model.hpp"

#include <charconv>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/keras/layer.hpp"
#include "model_optimizer/keras/weights.hpp"
#include "model_optimizer/keras/zip_archive.hpp"

namespace tercet::keras {
namespace {

using enum SourceLayer::Role;

constexpr int max_depth = 16;
constexpr std::size_t max_layers = 100'000;

/// A class of the user's may have the name of one of Keras's own.
bool is_keras_own(const Config& description) {
  if (!description["module"].is_present()) return true;
  const std::string module = description["module"].text("") + ".";
  return module.starts_with("keras.") || module.starts_with("tf_keras.");
}

/// Keras 3's ops are no layers, and lack what every layer's config has.
bool is_operation(const SourceLayer& layer) {
  return layer.description["inbound_nodes"].item(0).is_object() && !layer.config["trainable"].is_present();
}

class Parser {
 public:
  /// `calls` is how often the model around it is called.
  SourceLayer parse(const Config& description, int depth, std::size_t calls) {
    if (depth > max_depth) fail("models are nested past the limit of {} levels", max_depth);
    calls *= std::max<std::size_t>(description["inbound_nodes"].items().size(), 1);
    count_ += calls;
    if (count_ > max_layers)
      fail("the model is past the limit of {} layers, with its inner models written out", max_layers);
    SourceLayer layer{
        .kind = description["class_name"].text(), .description = description, .config = description["config"]};
    layer.name = description["name"].value_or(layer.config["name"]).text(layer.kind);
    if (layer.name.empty()) fail("a layer of class '{}' has an empty name", layer.kind);
    if (!is_keras_own(description)) return layer;
    const Config& config = layer.config;
    if (layer.kind == "InputLayer") {
      layer.role = input;
    } else if (layer.kind == "Sequential" || layer.kind == "Functional" || layer.kind == "Model") {
      layer.role = layer.kind == "Sequential" ? sequential : functional;
      // Up to Keras 2.2, a Sequential's config is the list of its layers.
      for (const Config& child : (config.is_list() ? config : config["layers"]).items()) {
        layer.children.push_back(parse(child, depth + 1, calls));
      }
    } else if (layer.kind == "TimeDistributed" || layer.kind == "Bidirectional") {
      layer.role = layer.kind == "Bidirectional" ? bidirectional : time_distributed;
      layer.children.push_back(parse(config["layer"], depth + 1, calls));
      if (layer.role == bidirectional) {
        layer.children.push_back(parse(config["backward_layer"].value_or(config["layer"]), depth + 1, calls));
        layer.children.back().is_reversed = !config["backward_layer"];
        layer.entry = &bidirectional_entry;
      }
    } else if (layer.kind == "RNN" && is_keras_own(config["cell"])) {
      layer.cell = config["cell"]["config"];
      layer.entry = find_layer(config["cell"]["class_name"].text());
    } else if (layer.kind == "TFOpLambda" || layer.kind == "SlicingOpLambda") {
      layer.kind = "tf." + config["function"].text();
      layer.entry = find_operation(layer.kind);
    } else {
      layer.entry = is_operation(layer) ? find_operation(layer.kind) : find_layer(layer.kind);
    }
    return layer;
  }

 private:
  std::size_t count_ = 0;
};

SourceModel parse_description(std::string_view text, std::string version) {
  const Config description = Config::parse(text);
  if (version.empty()) version = description["keras_version"].text("3");
  if (version.starts_with("1.") || version.starts_with("0."))
    fail("it is from Keras {}; save it again with Keras 2 or 3", version);
  SourceModel model{Parser().parse(description, 0, 1), version.starts_with('2') ? 2 : 3};
  int minor = 0;
  if (version.starts_with("3.")) std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  model.masks_pass_sequence_layers = minor < 16;
  if (model.root.children.empty() || (model.root.role != sequential && model.root.role != functional)) {
    fail("the model is of class '{}', whose Python code is not in the file; export a SavedModel, with model.export()",
         model.root.kind);
  }
  return model;
}

std::string root_text(const Hdf5File& file, const std::string& attribute) {
  const std::vector<std::string> texts = file.texts("/", attribute).value_or(std::vector<std::string>());
  return texts.empty() ? "" : texts[0];
}

void check_backend(const Hdf5File& file) {
  if (root_text(file, "backend") == "theano")
    fail("it is from Theano, whose kernels are mirrored; convert its weights");
}

SourceModel parse_archive(const Tensor& archive) {
  const Tensor description = unzip(archive, "config.json");
  const Tensor metadata = unzip(archive, "metadata.json");
  const Tensor weights = unzip(archive, "model.weights.h5");
  if (!description || !weights) fail("this archive is no Keras model: it lacks config.json or model.weights.h5");
  SourceModel model = parse_description(text_of(description),
                                        metadata ? Config::parse(text_of(metadata))["keras_version"].text("") : "");
  bind_weights(model, Hdf5File(weights));
  return model;
}

SourceModel parse_whole(const Tensor& bytes) {
  if (bytes_of(bytes).starts_with("PK")) return parse_archive(bytes);
  const Hdf5File file(bytes);
  const std::string description = root_text(file, "model_config");
  if (description.empty()) {
    fail("this file holds only weights; save the whole model, or name its to_json() file and this one with --weights");
  }
  check_backend(file);
  SourceModel model = parse_description(description, root_text(file, "keras_version"));
  bind_weights(model, file);
  return model;
}

}  // namespace

SourceModel parse_model(const ModelSource& source) {
  const std::string_view text = text_of(source.model);
  const bool is_description =
      !text.starts_with("PK") && text.find("\x89HDF") == text.npos && text.find("\"class_name\"") != text.npos;
  SourceModel model = is_description ? parse_description(text, "") : parse_whole(source.model);
  if (!source.weights) return model;
  try {
    const Hdf5File file(source.weights);
    check_backend(file);
    bind_weights(model, file);
  } catch (...) {
    rethrow_with_context(source.weights_name);
  }
  return model;
}

}  // namespace tercet::keras
