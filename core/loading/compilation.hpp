#pragma once

#include <optional>

#include "core/cache/folder.hpp"
#include "core/runtime/program.hpp"
#include "core/support/mapped_files.hpp"
#include "tercet/exported_model.hpp"

// From a model or its file to a program: out of an exported model, else out of the cache, else by compiling.
namespace tercet {

/// What is to be compiled. A file is read no sooner than it must be, and with a warm cache never.
class Origin {
 public:
  explicit Origin(Model model) : source_(model.source()), model_(std::move(model)) {}
  Origin(const std::filesystem::path& path, std::function<Model()> read);

  const std::string& source() const { return source_; }
  /// Set if the file is an exported model.
  const std::optional<cache::Archive>& exported() const { return exported_; }
  const Model& model();
  /// Gives up the model, so that its weights can be freed. Nothing but `source` may be called after this.
  Model take_model();
  /// Of the model's content. It is taken anew once `model` has read the file.
  const std::string& digest(const cache::Folder& folder);

 private:
  std::string source_;
  std::function<Model()> read_;
  std::optional<cache::Archive> exported_;
  std::optional<Model> model_;
  std::vector<MappedFile> files_;
  std::string digest_;
};

/// The errors of these name the model.
std::shared_ptr<const Program> compile_program(Origin origin, const Selection& selection);
void export_program(const Model& model, const Selection& selection, const ExportSettings& settings,
                    const std::filesystem::path& path);
/// For MULTI, on its first device.
std::vector<LayerPlacement> place_layers(const Model& model, const Selection& selection);

}  // namespace tercet
