#include "samples/detect/drawing.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tercet/error.hpp>
#include <tercet/files.hpp>

namespace {

using Colour = std::array<std::uint8_t, 3>;
constexpr Colour yellow{255, 214, 0};
constexpr Colour black{0, 0, 0};

/// Five rows of three dots for each character: an octal digit is a row.
constexpr std::string_view characters = "0123456789abcdefghijklmnopqrstuvwxyz%";
constexpr std::array glyphs{075557, 026227, 071747, 071317, 055711, 074717, 074757, 071122, 075757, 075717,
                            025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227, 011152,
                            055655, 044447, 057755, 065555, 025552, 065644, 025573, 065655, 034216, 072222,
                            055557, 055552, 055775, 055255, 055222, 071247, 051245};

void fill(const tercet::Tensor& frame, std::int64_t left, std::int64_t top, std::int64_t width, std::int64_t height,
          Colour colour) {
  const tercet::Shape& shape = frame.shape();
  for (std::int64_t y = std::max<std::int64_t>(top, 0); y < std::min(top + height, shape[1]); ++y) {
    for (std::int64_t x = std::max<std::int64_t>(left, 0); x < std::min(left + width, shape[2]); ++x) {
      std::ranges::copy(colour, &frame.data<std::uint8_t>()[3 * (y * shape[2] + x)]);
    }
  }
}

}  // namespace

void draw_box(const tercet::Tensor& frame, const Box& box, std::string_view caption) {
  const auto place = [&](float share, int axis) {
    return std::lround(std::clamp(share, 0.0F, 1.0F) * frame.shape()[axis]);
  };
  const std::int64_t left = place(box.left, 2);
  const std::int64_t top = place(box.top, 1);
  const std::int64_t width = place(box.right, 2) - left;
  const std::int64_t height = place(box.bottom, 1) - top;
  const std::int64_t dot = 2 + frame.shape()[1] / 500;
  for (const std::int64_t y : {top, top + height - dot}) fill(frame, left, y, width, dot, yellow);
  for (const std::int64_t x : {left, left + width - dot}) fill(frame, x, top, dot, height, yellow);

  const std::int64_t line = std::max<std::int64_t>(top - 7 * dot, 0);
  fill(frame, left, line, (4 * std::ssize(caption) + 1) * dot, 7 * dot, yellow);
  for (std::int64_t index = 0; index < std::ssize(caption); ++index) {
    const std::size_t glyph =
        characters.find(static_cast<char>(std::tolower(static_cast<unsigned char>(caption[index]))));
    for (int bit = 0; bit < 15 && glyph != std::string_view::npos; ++bit) {
      if ((glyphs[glyph] >> (14 - bit) & 1) != 0)
        fill(frame, left + (4 * index + 1 + bit % 3) * dot, line + (1 + bit / 3) * dot, dot, dot, black);
    }
  }
}

void write_png(const tercet::Tensor& frame, const std::filesystem::path& path) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(frame.shape()[2]),
                  .height = static_cast<png_uint_32>(frame.shape()[1]),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, frame.bytes().data(), 0, nullptr) == 0) {
    throw tercet::Error(path.string() + ": " + image.message);
  }
  tercet::StagedFile file(path);
  file.write(std::span(bytes).first(size));
  file.commit();
}
