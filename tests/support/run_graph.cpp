#include "tests/support/run_graph.hpp"

namespace tercet::test {

std::vector<Tensor> run_request(InferRequest& request, const std::vector<Tensor>& inputs, std::size_t output_count) {
  for (std::size_t index = 0; index < inputs.size(); ++index) request.set_input(index, inputs[index]);
  request.infer();
  std::vector<Tensor> outputs(output_count);
  for (std::size_t index = 0; index < output_count; ++index) outputs[index] = request.output(index).clone();
  return outputs;
}

std::vector<Tensor> run_model(const Model& model, const std::vector<Tensor>& inputs, std::string_view device,
                              const CompileOptions& options) {
  InferRequest request = Core().compile_model(model, device, options).create_infer_request();
  return run_request(request, inputs, model.outputs().size());
}

}  // namespace tercet::test
