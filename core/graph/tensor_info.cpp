#include "tercet/plugin/tensor_info.hpp"

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::int64_t max_listed_elements = 1024;

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  spend(Resource::bytes, tensor.size() * sizeof(T));
  const Tensor converted = tensor.converted(element_type_of<T>());
  return {converted.data<T>().begin(), converted.data<T>().end()};
}

}  // namespace

std::vector<Dim> TensorInfo::elements() const {
  if (!is_integer(type)) fail("a list of integers is needed, but the input holds {}", to_string(type));
  const Dim count = element_count(shape);
  if (!count.known() || count.value() > max_listed_elements) {
    fail("a short list of known length is needed, but the input has shape {}", to_string(shape));
  }
  if (value) return to_partial(to_integers(value));
  return partial_value.empty() ? std::vector<Dim>(count.value()) : partial_value;
}

std::optional<Ints> TensorInfo::integers() const {
  if (!value || !is_integer(type)) return std::nullopt;
  return to_integers(value);
}

Ints to_integers(const Tensor& tensor) { return to_vector<std::int64_t>(tensor); }
Reals to_reals(const Tensor& tensor) { return to_vector<double>(tensor); }

}  // namespace tercet
