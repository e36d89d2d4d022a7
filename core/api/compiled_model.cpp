#include "tercet/compiled_model.hpp"

#include "core/runtime/request_state.hpp"

namespace tercet {

CompiledModel::CompiledModel(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

const std::vector<Port>& CompiledModel::inputs() const { return program_->inputs; }
const std::vector<Port>& CompiledModel::outputs() const { return program_->outputs; }
const std::string& CompiledModel::device() const { return program_->device; }
const std::string& CompiledModel::device_reason() const { return program_->device_reason; }
bool CompiledModel::was_precompiled() const { return program_->was_precompiled; }
const CompileOptions& CompiledModel::options() const { return program_->options; }
int CompiledModel::optimal_request_count() const { return program_->options.streams; }

InferRequest CompiledModel::create_infer_request() const {
  return InferRequest(std::make_shared<InferRequest::State>(program_));
}

}  // namespace tercet
