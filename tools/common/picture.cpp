#include "tools/common/picture.hpp"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <cstdio>
#include <vector>
// After <cstdio>, which they need.
#include <jerror.h>
#include <jpeglib.h>

#include "tercet/error.hpp"
#include "tools/common/text.hpp"

// Both libraries want error handlers that do not return. These throw, and the owners below clean up.
namespace tercet::apps {
namespace {

constexpr std::int64_t max_side = 65'535;
constexpr std::int64_t max_pixels = std::int64_t{1} << 28;
/// Each scan of a progressive JPEG passes over all pixels. Encoders write about ten.
constexpr int max_jpeg_scans = 500;

void check_size(std::int64_t width, std::int64_t height) {
  if (std::max(width, height) > max_side || width * height > max_pixels) {
    throw Error(fmt::format("a picture of {} x {} is past the limit of {} a side and 2^28 pixels", width, height,
                            format_count(max_side)));
  }
}

/// Finds the Orientation tag in EXIF's first directory. Where it is absent or unreadable, viewers turn nothing.
int exif_orientation(std::string_view tiff) {
  const auto number = [tiff](std::size_t offset, std::size_t length) {
    std::size_t value = 0;
    for (std::size_t place = 0; offset + length <= tiff.size() && place < length; ++place) {
      const std::size_t index = tiff.starts_with("II") ? length - 1 - place : place;
      value = value * 256 + static_cast<unsigned char>(tiff[offset + index]);
    }
    return value;
  };
  constexpr std::size_t orientation_tag = 0x0112;
  constexpr std::size_t entry_size = 12;
  const std::size_t directory = number(4, 4);
  for (std::size_t index = 0; index < number(directory, 2); ++index) {
    const std::size_t entry = directory + 2 + index * entry_size;
    const std::size_t value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

[[noreturn]] void fail_png(png_structp, png_const_charp cause) {
  throw Error(fmt::format("cannot read the PNG picture: {}", cause));
}

void read_png_bytes(png_structp png, png_bytep target, std::size_t count) {
  std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) fail_png(png, "the file is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(target), count));
}

struct PngDecoder {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_png, [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }
};

Picture decode_png(std::string_view bytes) {
  const PngDecoder decoder;
  const auto& [png, info] = decoder;
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &bytes, read_png_bytes);
  png_read_info(png, info);
  const std::int64_t width = png_get_image_width(png, info);
  const std::int64_t height = png_get_image_height(png, info);
  check_size(width, height);
  png_set_expand(png);
  png_set_strip_alpha(png);
  png_set_swap(png);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const Tensor samples(png_get_bit_depth(png, info) == 16 ? u16 : u8, {height, width, png_get_channels(png, info)});
  std::vector<png_bytep> rows(height);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    rows[row] = reinterpret_cast<png_bytep>(&samples.bytes()[row * png_get_rowbytes(png, info)]);
  }
  png_read_image(png, rows.data());
  png_read_end(png, info);
  png_bytep exif = nullptr;
  png_uint_32 exif_size = 0;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  return {samples, exif_orientation({reinterpret_cast<const char*>(exif), exif_size})};
}

[[noreturn]] void fail_jpeg(j_common_ptr jpeg) {
  std::string cause(JMSG_LENGTH_MAX, '\0');
  jpeg->err->format_message(jpeg, cause.data());
  throw Error(fmt::format("cannot read the JPEG picture: {}", cause.c_str()));
}

/// libjpeg only warns where it has to make pixels up.
void fail_jpeg_on_lost_pixels(j_common_ptr jpeg, int /*level*/) {
  switch (jpeg->err->msg_code) {
    case JWRN_JPEG_EOF:
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC: fail_jpeg(jpeg);
    default: break;
  }
}

void limit_jpeg_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > max_jpeg_scans) {
    throw Error(fmt::format("the JPEG picture is past the limit of {} scans", max_jpeg_scans));
  }
}

struct JpegDecoder {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  jpeg_decompress_struct jpeg{};
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg); }
};

int jpeg_orientation(const jpeg_decompress_struct& jpeg) {
  constexpr std::string_view exif_label("Exif\0\0", 6);
  for (const jpeg_marker_struct* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(exif_label)) return exif_orientation(data.substr(exif_label.size()));
  }
  return 1;
}

/// JPEG files store inks inverted, with 255 for none.
Tensor cmyk_to_rgb(const Tensor& cmyk) {
  Tensor rgb(u8, {cmyk.shape()[0], cmyk.shape()[1], 3});
  const std::uint8_t* ink = cmyk.data<std::uint8_t>().data();
  const std::span<std::uint8_t> light = rgb.data<std::uint8_t>();
  for (std::size_t pixel = 0; pixel < light.size(); pixel += 3, ink += 4) {
    for (std::size_t channel = 0; channel < 3; ++channel) light[pixel + channel] = (ink[channel] * ink[3] + 127) / 255;
  }
  return rgb;
}

Picture decode_jpeg(std::string_view bytes) {
  JpegDecoder decoder;
  auto& [errors, progress, jpeg] = decoder;
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = fail_jpeg;
  errors.emit_message = fail_jpeg_on_lost_pixels;
  jpeg_create_decompress(&jpeg);
  progress.progress_monitor = limit_jpeg_scans;
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&jpeg, TRUE);
  check_size(jpeg.image_width, jpeg.image_height);
  if (jpeg.out_color_space == JCS_UNKNOWN) throw Error("the JPEG picture is not grey, colour or CMYK");

  jpeg_start_decompress(&jpeg);
  const Tensor samples(u8, {jpeg.output_height, jpeg.output_width, jpeg.output_components});
  const std::size_t row_size = samples.size() / jpeg.output_height;
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = &samples.data<JSAMPLE>()[jpeg.output_scanline * row_size];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  return {jpeg.out_color_space == JCS_CMYK ? cmyk_to_rgb(samples) : samples, jpeg_orientation(jpeg)};
}

}  // namespace

Picture decode_picture(const Tensor& file) {
  const std::string_view bytes = as_text(file);
  return bytes.starts_with(png_magic) ? decode_png(bytes) : decode_jpeg(bytes);
}

}  // namespace tercet::apps
