#include "tools/common/output_files.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "tercet/error.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP};
std::atomic<int> held_signal = 0;

/// The names of an ONNX model's external data files. In protobuf's encoding each follows the key "location", the
/// tag of field 2 and a length, of two bytes from 128 on.
std::vector<std::string> external_data_names(std::string_view model) {
  constexpr std::string_view key = "\x08location\x12";
  std::vector<std::string> names;
  for (std::size_t found = model.find(key); found != std::string_view::npos; found = model.find(key)) {
    model.remove_prefix(found + key.size());
    if (model.size() < 2) break;
    const std::size_t low = static_cast<unsigned char>(model[0]);
    const std::size_t high = static_cast<unsigned char>(model[1]);
    const std::string_view name = low < 128 ? model.substr(1, low) : model.substr(2, low - 128 + high * 128);
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
}

bool starts_like_xml(std::string_view text) {
  using namespace std::string_view_literals;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv), text.size()));
  return text.starts_with('<') && !text.starts_with("<Nnet") && !text.starts_with("<TransitionModel>");
}

/// The files that could be found as the other half of a model, or as a SavedModel's variables.
void add_partners(const fs::path& model, std::vector<fs::path>& files) {
  static constexpr std::string_view endings[] = {".prototxt", ".caffemodel", ".cfg", ".weights", "-symbol.json",
                                                 ".params",   ".h5",         ".pb",  ".pbtxt"};
  const fs::path folder = is_directory(model) ? model : absolute(model).parent_path();
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = lower_case(entry.path().filename().native());
    if (std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); })) files.push_back(entry);
  }
  for (const auto& entry : fs::directory_iterator(folder / "variables", absent)) files.push_back(entry);
}

/// The files that `read_model` reads, and perhaps others that the model could have.
std::vector<fs::path> model_files(const ModelOptions& options) {
  std::vector<fs::path> files{options.path, options.weights};
  add_partners(options.path, files);
  if (is_directory(options.path)) return files;
  const Tensor file = map_file(options.path);
  if (starts_like_xml(as_text(file))) files.push_back(fs::path(options.path).replace_extension(".bin"));
  for (const std::string& name : external_data_names(as_text(file))) files.push_back(options.path.parent_path() / name);
  return files;
}

}  // namespace

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

void check_outputs(const std::vector<fs::path>& outputs, const ModelOptions& model,
                   const std::vector<fs::path>& inputs) {
  std::vector<fs::path> seen;
  // Finding the model's files reads all of it, so that waits for an output that exists.
  std::vector<fs::path> sources;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    const StagedFile trial(output);
    const fs::path place = fs::weakly_canonical(fs::absolute(output));
    for (const fs::path& other : seen) {
      if (other == place) throw Error(output.string() + ": two outputs cannot share this file");
    }
    seen.push_back(place);
    if (!fs::exists(output)) continue;
    if (sources.empty()) {
      sources = model_files(model);
      sources.insert(sources.end(), inputs.begin(), inputs.end());
    }
    for (const fs::path& input : sources) {
      if (is_same_file(output, input)) {
        throw Error(output.string() + ": this file is an input, and writing it would destroy it; choose another name");
      }
    }
  }
}

HeldSignals::HeldSignals() {
  for (const int signal : ending_signals) {
    previous_.push_back(std::signal(signal, [](int number) { held_signal = number; }));
    if (previous_.back() == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

HeldSignals::~HeldSignals() {
  for (std::size_t index = 0; index < ending_signals.size(); ++index) {
    std::signal(ending_signals[index], previous_[index]);
  }
  if (held_signal != 0) std::raise(held_signal);
}

void HeldSignals::check() {
  if (held_signal != 0) throw Error("interrupted");
}

void OutputFiles::commit() {
  HeldSignals::check();
  for (StagedFile& file : files_) file.commit();
}

}  // namespace tercet::apps
