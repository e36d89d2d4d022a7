#include "tercet/plugin/relative_error.hpp"

#include <cmath>
#include <limits>

namespace tercet {

double relative_error(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return std::numeric_limits<double>::infinity();
  const Tensor wide_got = got.converted(f64);
  const Tensor wide_expected = expected.converted(f64);
  const double* value = wide_got.data<double>().data();
  double difference = 0;
  double norm = 0;
  for (const double reference : wide_expected.data<double>()) {
    // Two devices that give the same infinity, or both a NaN, agree.
    const bool agree = *value == reference || (std::isnan(*value) && std::isnan(reference));
    if (!agree) difference += (*value - reference) * (*value - reference);
    if (std::isfinite(reference)) norm += reference * reference;
    ++value;
  }
  return std::sqrt(norm > 0 ? difference / norm : difference);
}

}  // namespace tercet
