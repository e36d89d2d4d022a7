#include "tests/support/tensors.hpp"

#include <cmath>
#include <random>

#include "tercet/error.hpp"

namespace tercet::test {

Tensor random_tensor(Shape shape, unsigned seed, double low, double high, ElementType type) {
  std::mt19937 random(seed);
  const Tensor result(f64, std::move(shape));
  for (double& element : result.data<double>()) element = low + (high - low) * static_cast<double>(random()) / 0x1p32;
  return result.converted(type);
}

testing::AssertionResult close(const Tensor& got, const Tensor& expected, double tolerance) {
  if (got.type() != expected.type() || got.shape() != expected.shape()) {
    return testing::AssertionFailure() << "got " << to_string(got.type()) << to_string(got.shape()) << ", expected "
                                       << to_string(expected.type()) << to_string(expected.shape());
  }
  if (!is_float(got.type())) {
    if (to_integers(got) == to_integers(expected)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "got " << testing::PrintToString(to_integers(got)) << ", expected "
                                       << testing::PrintToString(to_integers(expected));
  }
  const Reals a = to_reals(got);
  const Reals b = to_reals(expected);
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      error += (a[i] - b[i]) * (a[i] - b[i]);
      norm += b[i] * b[i];
    } else if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      return testing::AssertionFailure() << "element " << i << " is " << a[i] << ", expected " << b[i];
    }
  }
  if (std::sqrt(error) <= tolerance * std::sqrt(norm)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "relative error " << std::sqrt(error / norm) << ": got "
                                     << testing::PrintToString(a) << ", expected " << testing::PrintToString(b);
}

testing::AssertionResult fails_with(const std::function<void()>& action,
                                    std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return testing::AssertionFailure() << "'" << part << "' is not in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tercet::test
