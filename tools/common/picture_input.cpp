#include "tools/common/picture_input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "tercet/error.hpp"
#include "tercet/files.hpp"

namespace tercet::apps {
namespace {

struct Layout {
  bool channels_last = false;
  std::int64_t channels = 3;
  Dim height, width;
};

std::optional<Layout> find_layout(const Port& port) {
  const PartialShape& shape = port.shape;
  if ((shape.size() != 3 && shape.size() != 4) || port.type == boolean) return std::nullopt;
  const Dim first = shape[shape.size() - 3];
  const Dim middle = shape[shape.size() - 2];
  const Dim last = shape.back();
  if (first == 0 || middle == 0 || last == 0) return std::nullopt;
  if (first == 1 || first == 3) return Layout{false, first.value(), middle, last};
  if (last == 1 || last == 3) return Layout{true, last.value(), first, middle};
  // Of three dimensions, an unknown first one is the batch of a model for grey pictures.
  if (!first.known()) return Layout{false, shape.size() == 3 ? 1 : 3, middle, last};
  if (!last.known() && middle.known() && shape.size() == 4) return Layout{true, 3, first, middle};
  return std::nullopt;
}

/// Where the upright picture's pixels lie among the stored samples.
struct View {
  std::int64_t width, height, channels;
  std::int64_t origin, x_step, y_step;
};

View upright_view(const Picture& picture) {
  const Shape& shape = picture.samples.shape();
  View view{shape[1], shape[0], shape[2], 0, shape[2], shape[1] * shape[2]};
  const int orientation = picture.orientation;
  if (orientation >= 5) {
    std::swap(view.width, view.height);
    std::swap(view.x_step, view.y_step);
  }
  if (orientation % 4 >= 2) {
    view.origin += (view.width - 1) * view.x_step;
    view.x_step = -view.x_step;
  }
  if (orientation % 4 == 3 || orientation % 4 == 0) {
    view.origin += (view.height - 1) * view.y_step;
    view.y_step = -view.y_step;
  }
  return view;
}

/// The source pixels of one resized pixel along an axis.
struct Taps {
  std::int64_t first = 0;
  std::vector<float> weights;
};

/// A triangle filter that widens as the picture shrinks, so that every source pixel counts.
std::vector<Taps> filter_taps(std::int64_t source_size, std::int64_t size) {
  const double step = static_cast<double>(source_size) / size;
  const double radius = std::max(step, 1.0);
  std::vector<Taps> all(size);
  for (std::int64_t index = 0; index < size; ++index) {
    const double centre = (index + 0.5) * step;
    Taps& taps = all[index];
    taps.first = std::max<std::int64_t>(std::llround(centre - radius), 0);
    const std::int64_t end = std::min<std::int64_t>(std::llround(centre + radius), source_size);
    float total = 0;
    for (std::int64_t source = taps.first; source < end; ++source) {
      total += taps.weights.emplace_back(std::max(1 - std::abs(source + 0.5 - centre) / radius, 0.0));
    }
    for (float& weight : taps.weights) weight /= total;
  }
  return all;
}

/// Resizes the x axis of a view, and gives f32 [width, the view's height, channels]: the axes swapped.
template <class Sample>
Tensor resize_and_swap(const Tensor& samples, const View& view, std::int64_t width) {
  Tensor result = Tensor::zeros(f32, {width, view.height, view.channels});
  const std::vector<Taps> taps = filter_taps(view.width, width);
  const Sample* const origin = samples.data<Sample>().data() + view.origin;
  float* const pixels = result.data<float>().data();
  for (std::int64_t y = 0; y < view.height; ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      float* const pixel = pixels + (x * view.height + y) * view.channels;
      std::int64_t source = y * view.y_step + taps[x].first * view.x_step;
      for (const float weight : taps[x].weights) {
        for (int channel = 0; channel < view.channels; ++channel) pixel[channel] += weight * origin[source + channel];
        source += view.x_step;
      }
    }
  }
  return result;
}

/// Gives f32 [height, width, the picture's channels].
Tensor resize(const Picture& picture, Dim height, Dim width) {
  const View view = upright_view(picture);
  const auto resize_rows =
      picture.samples.type() == u8 ? resize_and_swap<std::uint8_t> : resize_and_swap<std::uint16_t>;
  const Tensor swapped = resize_rows(picture.samples, view, width.value_or(view.width));
  const View columns{view.height, swapped.shape()[0], view.channels, 0, view.channels, view.height * view.channels};
  return resize_and_swap<float>(swapped, columns, height.value_or(view.height));
}

std::array<float, 3> per_channel(const std::vector<double>& values, float absent, std::int64_t channels,
                                 std::string_view what) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    throw Error(fmt::format("the {} has {} values, but the input has {} channel{}", what, values.size(), channels,
                            channels == 1 ? "" : "s"));
  }
  std::array<float, 3> result{absent, absent, absent};
  for (std::size_t channel = 0; channel < 3 && !values.empty(); ++channel) {
    result[channel] = values[channel % values.size()];
  }
  return result;
}

/// Grey is ITU-R BT.601's luma.
float channel_value(const float* pixel, std::int64_t pixel_channels, std::int64_t channel, std::int64_t channels) {
  if (pixel_channels == 1) return pixel[0];
  return channels == 3 ? pixel[channel] : 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
}

}  // namespace

bool takes_pictures(const Port& port) { return find_layout(port).has_value(); }

Tensor picture_to_input(const Picture& picture, const Port& port, const PictureOptions& options) {
  const Layout layout = find_layout(port).value();
  const std::int64_t channels = layout.channels;
  const auto mean = per_channel(options.mean, 0, channels, "mean");
  const auto scale = per_channel(options.scale, 1, channels, "scale");
  const float sample_scale = picture.samples.type() == u16 ? 257 : 1;

  const Tensor resized = resize(picture, layout.height, layout.width);
  const std::int64_t height = resized.shape()[0];
  const std::int64_t width = resized.shape()[1];
  const std::int64_t pixel_channels = resized.shape()[2];
  Shape shape = layout.channels_last ? Shape{height, width, channels} : Shape{channels, height, width};
  if (port.shape.size() == 4) shape.insert(shape.begin(), 1);
  const Tensor input(f32, shape);
  const float* const pixels = resized.data<float>().data();
  float* const values = input.data<float>().data();
  for (std::int64_t pixel = 0; pixel < height * width; ++pixel) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      const std::int64_t source = options.reverse_channels || options.frame_is_bgr ? channels - 1 - channel : channel;
      const float sample = channel_value(pixels + pixel * pixel_channels, pixel_channels, source, channels);
      const float value = (sample / sample_scale - mean[channel]) / scale[channel];
      values[layout.channels_last ? pixel * channels + channel : channel * height * width + pixel] =
          is_integer(port.type) ? std::round(value) : value;
    }
  }
  const Tensor typed = input.converted(port.type);
  return port.shape.size() == 4 ? with_batch(typed, port.shape.front().value_or(1)) : typed;
}

Tensor read_frame(const std::filesystem::path& path) {
  const Tensor file = map_file(path);
  try {
    const Picture picture = decode_picture(file);
    const Shape& shape = picture.samples.shape();
    if (picture.samples.type() == u8 && shape[2] == 3 && picture.orientation == 1) {
      return picture.samples.reshaped({1, shape[0], shape[1], 3});
    }
    return picture_to_input(picture, {{"frame"}, u8, {1, Dim(), Dim(), 3}}, {});
  } catch (const Error& error) {
    throw Error(path.string() + ": " + error.what());
  }
}

Tensor with_batch(const Tensor& tensor, std::int64_t batch) {
  Shape shape = tensor.shape();
  if (shape.empty() || shape.front() == batch || tensor.size() == 0) return tensor;
  shape.front() = batch;
  Tensor result(tensor.type(), shape);
  for (std::span<std::byte> rest = result.bytes(); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), tensor.bytes().size());
    std::copy_n(tensor.bytes().data(), count, rest.data());
    rest = rest.subspan(count);
  }
  return result;
}

}  // namespace tercet::apps
