#include "tools/common/tensor_values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/error.hpp"
#include "tools/common/input_files.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {

/// Integers may be indices, so they are 0 or 1, apart from the bytes of a picture. A mask hides nothing, and token
/// types, of which a model may know only one, are 0.
Tensor random_tensor(const Port& port, std::minstd_rand& random, std::string_view advice) {
  PartialShape shape = port.shape;
  if (shape.size() > 1) shape.front() = shape.front().value_or(1);
  if (!is_static(shape)) {
    throw Error(fmt::format("input {} has unknown sizes; give them with {}", describe({port}), advice));
  }
  const Tensor tensor = Tensor::zeros(f32, to_shape(shape));
  const std::span<float> values = tensor.data<float>();
  const std::string name = lower_case(port.name());
  if (port.type == boolean || name.find("mask") != std::string::npos) {
    std::ranges::fill(values, 1.0F);
  } else if (is_float(port.type)) {
    for (float& value : values) value = static_cast<double>(random()) / std::minstd_rand::max();
  } else if (name.find("type") == std::string::npos && !values.empty()) {
    const unsigned range = port.type == u8 && takes_pictures(port) ? 256 : 2;
    for (float& value : values) value = random() % range;
    values.front() = 1;
  }
  return tensor.converted(port.type);
}

}  // namespace tercet::apps
