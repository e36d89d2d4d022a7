#include "tercet/compiled_model.hpp"

#include "core/runtime/request_state.hpp"

namespace tercet {

CompiledModel::CompiledModel(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

const std::vector<Port>& CompiledModel::inputs() const { return program_->inputs; }
const std::vector<Port>& CompiledModel::outputs() const { return program_->outputs; }
const std::string& CompiledModel::device() const { return program_->device; }
const CompileOptions& CompiledModel::options() const { return program_->options; }
int CompiledModel::optimal_request_count() const { return program_->options.streams; }

InferRequest CompiledModel::create_infer_request() const {
  return InferRequest(std::make_shared<InferRequest::State>(program_));
}

}  // namespace tercet
