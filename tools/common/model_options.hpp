#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/core.hpp"
#include "tercet/preprocess.hpp"
#include "tools/common/command_line.hpp"

namespace tercet::apps {

inline constexpr int max_threads = 4096;

/// What a command line says of the model to read.
struct ModelOptions {
  std::filesystem::path path;
  std::filesystem::path weights;
  /// A shape under the empty name is for every input.
  ReadOptions read;
  /// The first dimension of every input; 0 leaves them.
  int batch = 0;
  std::optional<Preprocessing> preprocessing;

  /// Whether anything but the path is given.
  bool changes_the_model() const;
};

Model read_model(const Core& core, const ModelOptions& options);

struct NamedShapes {
  /// Empty where the text gives none.
  std::string name;
  std::vector<PartialShape> shapes;
};

/// Reads "a[1,8][1,16],b[1,?]" or "[1,8]".
std::vector<NamedShapes> parse_named_shapes(std::string_view text);
/// Takes such text with one shape for each name.
Setter into(InputShapes& target);

/// The options that some source formats need.
std::vector<Option> source_options(ModelOptions& target);

}  // namespace tercet::apps
