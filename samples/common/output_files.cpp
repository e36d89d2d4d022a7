#include "samples/common/output_files.hpp"

#include <array>
#include <atomic>
#include <csignal>

#include "tercet/error.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP};
std::atomic<int> held_signal = 0;

}  // namespace

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

void check_outputs(const std::vector<fs::path>& outputs, const ModelOptions& model,
                   const std::vector<fs::path>& inputs) {
  std::vector<fs::path> seen;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    const StagedFile trial(output);
    const fs::path place = fs::weakly_canonical(fs::absolute(output));
    for (const fs::path& other : seen) {
      if (other == place) throw Error(output.string() + ": two outputs cannot share this file");
    }
    seen.push_back(place);
    if (!fs::exists(output)) continue;
    std::vector<fs::path> sources = model_files(model);
    sources.insert(sources.end(), inputs.begin(), inputs.end());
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
