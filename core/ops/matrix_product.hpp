#pragma once

#include <array>
#include <cstdint>

namespace tercet {

template <class T>
struct MatrixView {
  const T* data;
  std::int64_t rows, columns;
  std::int64_t row_stride, column_stride;

  static MatrixView dense(const T* data, std::int64_t rows, std::int64_t columns) {
    return {data, rows, columns, columns, 1};
  }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  T operator()(std::int64_t row, std::int64_t column) const { return data[row * row_stride + column * column_stride]; }
};

/// Adds row `row` of the product of `a` and `b` to `sums`. The loops follow the order of `b` in memory.
template <class T, class Sum>
void add_product_row(const MatrixView<T>& a, std::int64_t row, const MatrixView<T>& b, Sum* __restrict sums) {
  if (b.column_stride == 1 && b.columns > 1) {
    for (std::int64_t k = 0; k < b.rows; ++k) {
      const Sum factor = a(row, k);
      const T* __restrict terms = b.data + k * b.row_stride;
      for (std::int64_t column = 0; column < b.columns; ++column) sums[column] += factor * terms[column];
    }
    return;
  }
  for (std::int64_t column = 0; column < b.columns; ++column) {
    // Four sums, so that an addition need not wait for the one before it.
    std::array<Sum, 4> parts{};
    std::int64_t k = 0;
    for (; k + 4 <= b.rows; k += 4) {
      for (int part = 0; part < 4; ++part) parts[part] += Sum{a(row, k + part)} * b(k + part, column);
    }
    for (; k < b.rows; ++k) parts[0] += Sum{a(row, k)} * b(k, column);
    sums[column] += parts[0] + parts[1] + parts[2] + parts[3];
  }
}

}  // namespace tercet
