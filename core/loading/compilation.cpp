#include "core/loading/compilation.hpp"

#include <algorithm>
#include <utility>

#include "core/cache/chosen_image.hpp"
#include "core/cache/exported.hpp"
#include "core/cache/source_files.hpp"
#include "core/images/choice.hpp"
#include "core/loading/automatic.hpp"
#include "core/runtime/placement.hpp"
#include "core/runtime/streams.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

using Compile = std::function<std::shared_ptr<Program>(const Target&)>;

template <class Work>
auto naming(const std::string& source, const Work& work) {
  try {
    return work();
  } catch (...) {
    rethrow_with_context(source);
  }
}

std::shared_ptr<const OverlayImage> image_named(std::string_view name, const OverlayImages& images) {
  const auto found =
      std::ranges::find(images, lower_case(name), [](const auto& image) { return lower_case(image->info().name); });
  return found != images.end() ? *found : nullptr;
}

/// The image that an exported model was compiled for, if that is a candidate.
std::shared_ptr<const OverlayImage> exported_image(const Origin& origin, const OverlayImages& candidates) {
  if (!origin.exported()) return nullptr;
  const std::string stored = naming(origin.source(), [&] { return cache::stored_image(*origin.exported()); });
  std::shared_ptr<const OverlayImage> image = image_named(stored, candidates);
  if (!image && !stored.empty() && cache::usable_image(origin.source(), stored).empty()) {
    fail("{}: it was exported for the overlay image '{}', which is not within its folder; name an image",
         origin.source(), stored);
  }
  return image;
}

/// As an export in `path` names the image, so that the two can move together.
std::string image_to_store(const Selection& selection, const std::filesystem::path& path) {
  const std::string& image = selection.options().image;
  if (std::error_code missing; !std::filesystem::is_directory(image, missing)) return image;
  for (const Target& target : selection.targets) {
    for (const Target::Member& member : target.members) {
      if (!member.image || image_named(image, member.device->images()->offers())) continue;
      return "./" + std::filesystem::relative(image, absolute(path).parent_path()).string();
    }
  }
  return image;
}

/// Gives the devices that take images the one that is named, kept or chosen.
Selection settle_image(Origin& origin, const cache::Folder& folder, const Selection& selection) {
  const OverlayImages candidates = candidate_images(selection);
  if (candidates.empty()) return selection;
  const CompileOptions& options = selection.options();
  std::shared_ptr<const OverlayImage> image =
      options.max_error || !options.image.empty() ? nullptr : exported_image(origin, candidates);
  if (!image && !needs_choice(selection, candidates)) image = candidates.front();
  if (!image && folder) image = cache::recall_image(folder, origin.digest(folder), selection, candidates);
  if (!image) {
    const Model& model = origin.model();
    image = naming(model.source(), [&] { return choose_image(model, selection, candidates); });
    if (folder) cache::note_image(folder, origin.digest(folder), selection, *image);
  }
  return with_image(selection, *image);
}

/// Unless the caller has a copy of the model, each of its weights is freed as soon as it is packed.
std::shared_ptr<Program> compile_afresh(Model model, const Target& target) {
  const Interface interface = Interface::of(model);
  return naming(interface.source, [&] {
    PreparedGraph prepared = prepare_graph(Model(std::move(model)).graph(), target);
    return std::make_shared<Program>(interface, std::move(prepared), target, keep_nothing);
  });
}

std::shared_ptr<Program> load_or_compile(Origin& origin, const cache::Folder& folder, bool is_only,
                                         const Target& target) {
  if (origin.exported()) {
    if (auto program = cache::load_program(*origin.exported(), folder, target, origin.source(), {})) return program;
  }
  if (!folder) return compile_afresh(is_only ? origin.take_model() : origin.model(), target);

  if (const auto entry = folder.open(cache::entry_name(origin.digest(folder), target))) {
    if (auto program = cache::load_program(*entry, folder, target, origin.source(), origin.digest(folder))) {
      return program;
    }
  }
  const Model& model = origin.model();
  cache::EntryWriter writer(folder, origin.digest(folder), false);
  auto program = naming(model.source(), [&] { return writer.compile(model, target); });
  folder.write(cache::entry_name(origin.digest(folder), target), writer.finish());
  return program;
}

std::shared_ptr<Program> compile_selection(Origin& origin, const Selection& selection, const Compile& compile) {
  std::shared_ptr<Program> program;
  if (selection.kind == Selection::Kind::automatic) {
    std::string reason = choose_automatically(
        selection.targets, [&]() -> const Model& { return origin.model(); },
        [&](const Target& target) { program = compile(target); });
    program->device_reason = std::move(reason);
    return program;
  }
  if (selection.kind == Selection::Kind::named) return compile(selection.targets.front());
  std::vector<std::shared_ptr<const Program>> replicas(selection.targets.size());
  std::ranges::transform(selection.targets, replicas.begin(), compile);
  return std::make_shared<Program>(std::move(replicas));
}

}  // namespace

Origin::Origin(const std::filesystem::path& path, std::function<Model()> read) : source_(path), read_(std::move(read)) {
  if (std::error_code missing; !is_regular_file(path, missing)) return;
  const Tensor file = map_file(path);
  try {
    if (cache::is_archive(file)) exported_.emplace(file);
  } catch (...) {
    rethrow_with_context(source_);
  }
}

const Model& Origin::model() {
  if (!model_) {
    FileWatch watch;
    model_ = read_();
    files_ = std::move(watch.files);
    digest_.clear();
  }
  return *model_;
}

Model Origin::take_model() {
  model();
  files_.clear();
  return *std::exchange(model_, std::nullopt);
}

const std::string& Origin::digest(const cache::Folder& folder) {
  if (digest_.empty() && !model_) digest_ = cache::recall_source(folder, source_).value_or("");
  if (digest_.empty()) {
    digest_ = cache::digest_of(model());
    if (read_) cache::note_source(folder, source_, files_, digest_);
  }
  return digest_;
}

std::shared_ptr<const Program> compile_program(Origin origin, const Selection& selection) {
  const cache::Folder folder(selection.options().cache_dir);
  std::shared_ptr<const Program> program;
  with_threads(selection.options().threads, [&] {
    program = compile_selection(origin, settle_image(origin, folder, selection), [&](const Target& target) {
      return load_or_compile(origin, folder, selection.targets.size() == 1, target);
    });
  });
  return program;
}

void export_program(const Model& model, const Selection& selection, const ExportSettings& settings,
                    const std::filesystem::path& path) {
  with_threads(selection.options().threads, [&] {
    Origin origin(model);
    const cache::Folder folder(settings.options.cache_dir);
    const Selection settled = settle_image(origin, folder, selection);
    cache::EntryWriter writer(folder, cache::digest_of(model), true);
    compile_selection(origin, settled, [&](const Target& target) {
      return naming(model.source(), [&] { return writer.compile(model, target); });
    });
    ExportSettings kept = settings;
    kept.options.image = image_to_store(settled, path);
    cache::write_exported(path, model, kept, writer);
  });
}

std::vector<LayerPlacement> place_layers(const Model& model, const Selection& selection) {
  Origin origin(model);
  const std::vector<Target> targets = settle_image(origin, cache::Folder({}), selection).targets;
  std::vector<LayerPlacement> layers;
  const auto place = [&](const Target& target) {
    const Placement placement(model.graph(), target);
    if (selection.kind == Selection::Kind::automatic) placement.require_support(target);
    layers = placement.describe(target);
  };
  naming(model.source(), [&] {
    if (selection.kind != Selection::Kind::automatic) return place(targets.front());
    choose_automatically(targets, [&]() -> const Model& { return model; }, place);
  });
  return layers;
}

}  // namespace tercet
