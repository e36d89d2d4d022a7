#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/common/npz.hpp"
#include "tools/common/terminal.hpp"

// What `tercet run` prints of a model's outputs.
namespace tercet::apps {

/// Each output's type, shape, range and first values.
std::string summarize(const NamedTensors& outputs);

/// The best classes of each run, named from a file with one label a line.
class TopClasses {
 public:
  TopClasses(const std::filesystem::path& labels, std::size_t count);

  /// Takes the scores from the first output that has one for each label. Throws if none has.
  void add(const std::string& run_name, const NamedTensors& outputs);
  std::string text() const { return table_.text(); }

 private:
  void add_row(const std::string& name, std::span<const double> scores, const std::vector<std::string>& labels);

  std::filesystem::path path_;
  std::size_t count_;
  /// A blank line is a class without a name if the count then fits, and otherwise nothing.
  std::vector<std::string> lines_;
  std::vector<std::string> filled_lines_;
  Table table_{{"input", ">class", "label", ">score"}};
};

}  // namespace tercet::apps
