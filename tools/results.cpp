#include "tools/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tercet/error.hpp"
#include "tools/common/labels.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

constexpr std::size_t shown_values = 6;

/// Integers keep all their digits.
std::string format_element(const Tensor& tensor, std::size_t index) {
  const Tensor element = tensor.region(index * size_of(tensor.type()), tensor.type(), {});
  if (is_float(tensor.type())) return fmt::format("{:.6g}", element.converted(f64).data<double>()[0]);
  if (tensor.type() == u64) return std::to_string(element.data<std::uint64_t>()[0]);
  return std::to_string(element.converted(i64).data<std::int64_t>()[0]);
}

/// The cells for the least, the greatest and the mean. A NaN shows in all three.
std::vector<std::string> statistics(const Tensor& tensor) {
  if (tensor.size() == 0) return {"", "", ""};
  const Tensor converted = tensor.converted(f64);
  const std::span<const double> values = converted.data<double>();
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return {"nan", "nan", "nan"};
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  return {format_element(tensor, least - values.begin()), format_element(tensor, greatest - values.begin()),
          fmt::format("{:.6g}", std::accumulate(values.begin(), values.end(), 0.0) / values.size())};
}

/// The last size other than 1, as in [1,1000,1,1].
std::size_t class_count(const Shape& shape) {
  const auto found = std::find_if(shape.rbegin(), shape.rend(), [](std::int64_t size) { return size != 1; });
  return found == shape.rend() ? 1 : *found;
}

}  // namespace

std::string summarize(const NamedTensors& outputs) {
  Table table({"output", "type", "shape", ">min", ">max", ">mean", "values"});
  for (const auto& [name, tensor] : outputs) {
    std::vector<std::string> cells = statistics(tensor);
    cells.insert(cells.begin(), {name, std::string(to_string(tensor.type())), to_string(tensor.shape())});
    std::string& values = cells.emplace_back();
    for (std::size_t index = 0; index < std::min(tensor.size(), shown_values); ++index) {
      values += format_element(tensor, index) + ' ';
    }
    if (tensor.size() > shown_values) values += "...";
    table.add(std::move(cells));
  }
  return table.text();
}

TopClasses::TopClasses(const std::filesystem::path& labels, std::size_t count)
    : path_(labels), count_(count), lines_(read_labels(labels)), filled_lines_(lines_) {
  std::erase(filled_lines_, "");
}

void TopClasses::add(const std::string& run_name, const NamedTensors& outputs) {
  std::vector<std::string> shapes;
  for (const auto& [name, tensor] : outputs) {
    const std::size_t classes = class_count(tensor.shape());
    const std::vector<std::string>& labels = classes == lines_.size() ? lines_ : filled_lines_;
    if (classes != labels.size()) {
      shapes.push_back(fmt::format("'{}' is {}", name, to_string(tensor.shape())));
      continue;
    }
    const Tensor scores = tensor.converted(f64);
    const std::size_t rows = scores.size() / classes;
    for (std::size_t row = 0; row < rows; ++row) {
      add_row(rows == 1 ? run_name : fmt::format("{}[{}]", run_name, row),
              scores.data<double>().subspan(row * classes, classes), labels);
    }
    return;
  }
  throw Error(fmt::format("{}: there are {} labels, but no output has as many classes: {}", path_.string(),
                          filled_lines_.size(), join(shapes, ", ")));
}

void TopClasses::add_row(const std::string& name, std::span<const double> scores,
                         const std::vector<std::string>& labels) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [scores](std::size_t index) {
    return std::pair(std::isnan(scores[index]) ? std::numeric_limits<double>::infinity() : -scores[index], index);
  };
  const std::size_t count = std::min(count_, order.size());
  std::ranges::partial_sort(order, order.begin() + count, {}, rank);
  for (std::size_t place = 0; place < count; ++place) {
    const std::size_t index = order[place];
    table_.add({place == 0 ? name : "", std::to_string(index), labels[index], fmt::format("{:.4f}", scores[index])});
  }
}

}  // namespace tercet::apps
