// Classifies many pictures, and prints the results in their order. This thread decodes the next picture while the
// device works on those before it.

#include <algorithm>
#include <iostream>
#include <tercet/tercet.hpp>

#include "tools/common/picture_input.hpp"

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: async_pipeline MODEL DEVICE PICTURE...\n";
    return 2;
  }
  try {
    const tercet::Core core;
    const tercet::Preprocessing steps{.type = tercet::u8,
                                      .layout = tercet::Layout::nhwc,
                                      .color = tercet::Color::rgb,
                                      .resize = tercet::Resize::stretch};
    const tercet::CompiledModel compiled = core.compile_model(tercet::preprocess(core.read_model(argv[1]), steps),
                                                              argv[2], {.hint = tercet::Hint::throughput});

    // A ring of requests: picture i takes the place of picture i - size. One more than the device needs waits in line.
    std::vector<tercet::InferRequest> ring;
    while (std::ssize(ring) <= compiled.optimal_request_count()) ring.push_back(compiled.create_infer_request());

    const std::span<char*> pictures(argv + 3, argc - 3);
    for (std::size_t next = 0; next < pictures.size() + ring.size(); ++next) {
      const tercet::Tensor frame = next < pictures.size() ? tercet::apps::read_frame(pictures[next]) : tercet::Tensor();
      tercet::InferRequest& request = ring[next % ring.size()];
      if (next >= ring.size()) {
        request.wait();
        const std::span<const float> scores = request.output(0).data<float>();
        std::cout << pictures[next - ring.size()] << '\t' << std::ranges::max_element(scores) - scores.begin() << '\n';
      }
      if (frame) {
        request.set_input(0, frame);  // The request keeps the frame alive.
        request.start_async();
      }
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
