#include "tools/common/model_loader.hpp"

#include <utility>

#include "tercet/exported_model.hpp"
#include "tools/common/clock.hpp"
#include "tools/common/progress.hpp"

namespace tercet::apps {

ModelLoader::ModelLoader(const ModelOptions& options, std::vector<CompileJob> jobs)
    : path_(options.path), jobs_(std::move(jobs)) {
  if (!options.changes_the_model() && !jobs_.front().takes_samples &&
      (!jobs_.front().options.cache_dir.empty() || read_export_settings(path_))) {
    compile();
    inputs = results_.front().model.inputs();
    outputs = results_.front().model.outputs();
    return;
  }
  const auto start = Clock::now();
  model_ = read_model(core_, options);
  read_ms = milliseconds_since(start);
  inputs = model_->inputs();
  outputs = model_->outputs();
}

void ModelLoader::set_samples(const std::vector<SampleInputs>& samples) {
  for (CompileJob& job : jobs_) job.options.samples = samples;
}

std::vector<ModelLoader::Result> ModelLoader::compile() {
  for (const auto& [device, options, takes_samples] : std::span(jobs_).subspan(results_.size())) {
    const Progress progress("Compiling for " + device);
    const auto start = Clock::now();
    std::optional<Model> model = results_.size() + 1 < jobs_.size() ? model_ : std::exchange(model_, std::nullopt);
    CompiledModel compiled =
        model ? core_.compile_model(*std::move(model), device, options) : core_.compile_model(path_, device, options);
    results_.push_back({std::move(compiled), milliseconds_since(start)});
  }
  return results_;
}

std::string describe_choice(const CompiledModel& compiled) {
  return "AUTO chose " + compiled.device() + ": " + compiled.device_reason();
}

}  // namespace tercet::apps
