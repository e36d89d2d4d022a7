#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/common/command_line.hpp"
#include "tools/common/picture_input.hpp"

namespace tercet::apps {

struct InputOptions {
  /// Each is `[NAME=]PATH`: an .npz, an .npy, a picture, or a folder of those.
  std::vector<std::string> arguments{};
  PictureOptions pictures{};
};

/// `-i`, `--mean`, `--scale` and `--reverse-channels`.
std::vector<Option> input_options(InputOptions& target);

/// Such as "'x' f32 [1,3,?,?], 'mask' boolean [1,8]".
std::string describe(const std::vector<Port>& ports);
/// The place of the input that has this name. Throws, saying what the model takes, if there is none.
std::size_t find_input(const std::vector<Port>& inputs, const std::string& name);

/// The files given for a model's inputs, matched to them. Several files for one input make several runs, and an
/// input with one file keeps it for all. Elements are read when a run needs them.
class InputFiles {
 public:
  InputFiles(const InputOptions& options, std::vector<Port> inputs);

  std::size_t run_count() const { return run_count_; }
  /// The name of the file that sets this run apart.
  std::string run_name(std::size_t run) const;
  std::vector<std::filesystem::path> paths() const;
  bool covers(std::size_t input) const { return !sources_[input].empty(); }
  /// Throws unless the data fits `port`: the input as the caller wants it now.
  Tensor load(std::size_t run, std::size_t input, const Port& port) const;

 private:
  enum class Format : std::uint8_t { npy, npz, picture };
  struct Source {
    std::filesystem::path path;
    Format format = Format::npy;
    /// The array's place in an archive.
    std::size_t entry = 0;
  };

  static Format format_of(const Tensor& file);
  void add_archive(const std::filesystem::path& path, const Tensor& file, std::optional<std::size_t> input);
  std::size_t unnamed_input(const Source& source, const std::vector<std::size_t>& uncovered) const;
  void check_sources();

  std::vector<Port> inputs_;
  PictureOptions pictures_;
  std::vector<std::vector<Source>> sources_;
  std::size_t run_count_ = 1;
};

}  // namespace tercet::apps
