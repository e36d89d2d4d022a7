// Prints the five best classes of a PNG or JPEG picture, from a network that was trained on ImageNet.

#include <algorithm>
#include <iostream>
#include <numeric>
#include <tercet/tercet.hpp>

#include "tools/common/labels.hpp"
#include "tools/common/picture_input.hpp"

int main(int argc, char** argv) {
  if (argc < 4 || argc > 5) {
    std::cerr << "usage: classify MODEL PICTURE LABELS [DEVICE]\n";
    return 2;
  }
  try {
    const tercet::Tensor frame = tercet::apps::read_frame(argv[2]);  // u8 [1, height, width, 3]
    std::vector<std::string> labels = tercet::apps::read_labels(argv[3]);
    std::erase(labels, "");

    // Resizing and normalising become layers of the model, so the frame goes in as it is.
    const tercet::Core core;
    const tercet::Model model = tercet::preprocess(core.read_model(argv[1]), {.type = tercet::u8,
                                                                              .layout = tercet::Layout::nhwc,
                                                                              .color = tercet::Color::rgb,
                                                                              .resize = tercet::Resize::stretch,
                                                                              .antialias = true,
                                                                              .mean = {123.7, 116.3, 103.5},
                                                                              .scale = {58.4, 57.1, 57.4}});
    tercet::InferRequest request = core.compile_model(model, argc == 5 ? argv[4] : "CPU").create_infer_request();
    request.set_input(0, frame);
    request.infer();

    const std::span<const float> scores = request.output(0).data<float>();
    if (labels.size() != scores.size())
      throw tercet::Error(argv[3] + (": it needs " + std::to_string(scores.size()) + " lines"));
    std::vector<std::size_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return scores[index]; });
    order.resize(std::min<std::size_t>(order.size(), 5));
    for (const std::size_t index : order) std::cout << scores[index] << '\t' << labels[index] << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
