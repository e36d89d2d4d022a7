// Runs a model with one f32 input of fixed shape on the numbers from standard input, and prints its first output.

#include <iostream>
#include <tercet/tercet.hpp>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    std::cerr << "usage: hello_infer MODEL [DEVICE] < NUMBERS\n";
    return 2;
  }
  try {
    const tercet::Core core;
    const tercet::CompiledModel compiled = core.compile_model(argv[1], argc == 3 ? argv[2] : "CPU");
    const tercet::Shape shape = tercet::to_shape(compiled.inputs().at(0).shape);

    std::vector<float> numbers(tercet::element_count(shape));
    for (float& number : numbers) {
      if (!(std::cin >> number)) throw tercet::Error("give numbers for the shape " + tercet::to_string(shape));
    }

    tercet::InferRequest request = compiled.create_infer_request();
    request.set_input(0, tercet::Tensor(tercet::f32, shape, numbers.data()));  // No copy.
    request.infer();
    for (const float value : request.output(0).data<float>()) std::cout << value << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
