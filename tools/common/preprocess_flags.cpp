#include "tools/common/preprocess_flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/error.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

constexpr int max_side = 65'535;

/// Reads "127.5", "1,2,3" or "[1,2,3]".
std::vector<double> parse_reals(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<double> values;
  for (const std::string& item : split(text, ',')) values.push_back(parse_real(item));
  return values;
}

/// `names` are in the order of the enumerators.
template <class Enum>
Enum to_enum(const std::string& text, const std::vector<std::string>& names) {
  std::string name;
  one_of(name, names)(text);
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

void set_type(Preprocessing& steps, const std::string& text) {
  steps.type = parse_element_type(replace_all(lower_case(text), "fp", "f"));
  if (!steps.type) throw Error(fmt::format("'{}' is no element type, as u8 and f32 are", text));
}

void set_size(Preprocessing& steps, const std::string& text) {
  const std::vector<std::string> sides = split(lower_case(text), 'x');
  if (sides.size() != 2) throw Error(fmt::format("'{}' is not of the form WIDTHxHEIGHT", text));
  steps.width = parse_integer(sides[0], 1, max_side);
  steps.height = parse_integer(sides[1], 1, max_side);
}

}  // namespace

std::vector<Option> frame_options(std::optional<Preprocessing>& target) {
  using Text = const std::string&;
  const auto setting = [&target](void (*set)(Preprocessing&, Text)) -> Setter {
    return [&target, set](Text text) { set(target ? *target : target.emplace(), text); };
  };
  return {
      {{"--input-type", "-ip", "--input_precision"},
       "TYPE",
       "Makes the model take this type, such as u8",
       setting(set_type)},
      {{"--input-layout"}, "LAYOUT", "Makes the model take nchw or nhwc", setting([](Preprocessing& steps, Text text) {
         steps.layout = to_enum<Layout>(text, {"nchw", "nhwc"});
       })},
      {{"--input-color"},
       "COLOR",
       "Makes the model take rgb, bgr, gray or nv12",
       setting([](Preprocessing& steps, Text text) {
         steps.color = to_enum<Color>(text, {"rgb", "bgr", "gray", "nv12"});
       })},
      {{"--resize"},
       "HOW",
       "Makes the model take any size: stretch or letterbox",
       setting([](Preprocessing& steps, Text text) {
         steps.resize = to_enum<Resize>(text, {"none", "stretch", "letterbox"});
       })},
      {{"--input-size"}, "WxH", "The one size that --resize takes, such as 1920x1080", setting(set_size)},
      {{"--antialias"},
       "",
       "Makes --resize count every pixel",
       setting([](Preprocessing& steps, Text text) { into(steps.antialias)(text); }),
       Arity::flag},
      {{"--preprocess"},
       "NAME",
       "The input that these apply to, if there are several",
       setting([](Preprocessing& steps, Text text) { steps.input = text; })}};
}

std::vector<Option> picture_options(PictureOptions& target) {
  const auto set_mean = [&target](const std::string& text) { target.mean = parse_reals(text); };
  const auto set_scale = [&target](const std::string& text) {
    target.scale = parse_reals(text);
    if (std::ranges::count(target.scale, 0.0) > 0) throw Error("the scale divides, so it cannot be 0");
  };
  return {
      {{"--mean", "--mean_values"}, "M[,M,M]", "Subtracted from a picture's values, which run from 0 to 255", set_mean},
      {{"--scale", "--scale_values"}, "S[,S,S]", "Divides a picture's values after the mean is subtracted", set_scale},
      {{"--reverse-channels"},
       "",
       "Gives the model blue, green, red; the mean and the scale are then in that order",
       into(target.reverse_channels),
       Arity::flag}};
}

void move_into_model(PictureOptions& pictures, std::optional<Preprocessing>& steps) {
  if (!steps && !pictures.any()) return;
  if (!steps) steps.emplace();
  steps->mean = std::move(pictures.mean);
  steps->scale = std::move(pictures.scale);
  if (pictures.reverse_channels) {
    steps->model_color = Color::bgr;
    steps->color = steps->color.value_or(Color::rgb);
  }
  pictures = {.frame_is_bgr = steps->color == Color::bgr, .frame_is_nv12 = steps->color == Color::nv12};
}

}  // namespace tercet::apps
