// Defines an op, puts it in a model, saves that as IR, and runs the file.

#include <algorithm>
#include <iostream>
#include <tercet/plugin/builder.hpp>
#include <tercet/plugin/ops.hpp>
#include <tercet/tercet.hpp>

namespace {

using namespace tercet;

/// Sets every element below a threshold to zero. Constructing the op is all it takes for IR layers of the type
/// "Gate" to load, fold and save, and to run on the CPU. HETERO gives them to the CPU from any other device.
const Op gate({
    .name = "Gate",
    .version = "extension",
    .attributes = {{"threshold", 0.0}},
    .rule =
        [](const Operands& operands) {
          if (operands[0].type != f32) throw Error("it takes only f32");
          return std::vector<TensorInfo>{{f32, operands[0].shape}};
        },
    .kernel =
        [](const KernelCall& call) {
          const double threshold = call.attributes.real("threshold");
          std::ranges::transform(call.inputs[0].data<float>(), call.outputs[0].data<float>().begin(),
                                 [threshold](float x) { return x < threshold ? 0 : x; });
        },
});

Model make_model() {
  Graph graph;
  const Value x = graph.add_input({"x"}, {f32, {Dim()}});
  const Value squares = Builder(graph, {"square"})(ops::Multiply, {x, x});
  graph.add_output({"y"}, Builder(graph, {"gate"})(gate, {squares}, {{"threshold", 5.0}}));
  return {std::move(graph), "the sample's model"};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: custom_op OUTPUT.xml\n";
    return 2;
  }
  try {
    make_model().save(argv[1]);
    InferRequest request = Core().compile_model(argv[1]).create_infer_request();
    const std::vector<float> x{1, 2, 3, -4};
    request.set_input(0, Tensor(f32, {4}, x.data()));
    request.infer();
    for (const float y : request.output(0).data<float>()) std::cout << y << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
