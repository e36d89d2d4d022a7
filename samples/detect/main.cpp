// Finds objects with an SSD, and writes the picture with labelled boxes. The model's one output is DetectionOutput's:
// rows of picture, class, score, left, top, right and bottom, with the sides as shares of the picture.

#include <iostream>
#include <tercet/tercet.hpp>

#include "samples/detect/drawing.hpp"
#include "tools/common/labels.hpp"
#include "tools/common/picture_input.hpp"

int main(int argc, char** argv) {
  if (argc != 5 && argc != 7) {
    std::cerr << "usage: detect MODEL PICTURE LABELS OUTPUT.png [MEAN SCALE]\n";
    return 2;
  }
  try {
    const tercet::Tensor frame = tercet::apps::read_frame(argv[2]);  // u8 [1, height, width, 3]
    std::vector<std::string> labels = tercet::apps::read_labels(argv[3]);
    std::erase(labels, "");

    // Caffe's and Open Model Zoo's detectors take blue, green, red.
    tercet::Preprocessing steps{.type = tercet::u8,
                                .layout = tercet::Layout::nhwc,
                                .color = tercet::Color::rgb,
                                .resize = tercet::Resize::stretch,
                                .model_color = tercet::Color::bgr};
    if (argc == 7) {
      steps.mean = {std::stod(argv[5])};
      steps.scale = {std::stod(argv[6])};
    }
    const tercet::Core core;
    tercet::InferRequest request =
        core.compile_model(tercet::preprocess(core.read_model(argv[1]), steps)).create_infer_request();
    request.set_input(0, frame);
    request.infer();

    const tercet::Tensor& rows = request.output(0);
    if (rows.shape().empty() || rows.shape().back() != 7)
      throw tercet::Error(argv[1] + std::string(": its output is no list of detections"));
    for (std::size_t start = 0; start < rows.size() && rows.data<float>()[start] >= 0; start += 7) {
      const float* const row = &rows.data<float>()[start];
      if (!(row[2] >= 0.5)) continue;
      const auto index = static_cast<std::size_t>(row[1]);
      if (index >= labels.size())
        throw tercet::Error(argv[3] + (": it has no line for class " + std::to_string(index)));
      const std::string caption = labels[index] + ' ' + std::to_string(static_cast<int>(100 * row[2])) + '%';
      std::cout << caption << '\n';
      draw_box(frame, {row[3], row[4], row[5], row[6]}, caption);
    }
    write_png(frame, argv[4]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
