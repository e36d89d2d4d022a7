// Every kind of gather. `x` and `indices` are seen in the result's shape, and `x` does not move along the axes that
// the indices add. Between two widths the elements are reals.

INLINE long load_index(TENSOR(t), int offset, bool has_sign) {
  switch (t_layout.width) {
    case 1: return has_sign ? (long)ELEMENTS(char, t)[offset] : (long)ELEMENTS(uchar, t)[offset];
    case 2: return has_sign ? (long)ELEMENTS(short, t)[offset] : (long)ELEMENTS(ushort, t)[offset];
    case 4: return has_sign ? (long)ELEMENTS(int, t)[offset] : (long)ELEMENTS(uint, t)[offset];
    default: return ELEMENTS(long, t)[offset];
  }
}

KERNEL(GatherSizes) GIVEN(x), GIVEN(indices)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  // Columns that share an index move together.
  const int run = indices_layout.column_stride == 0 ? place.count : 1;
  ROLLED for (int column = place.column; column < place.column + place.count; column += run) {
    int from = offset_of(x_layout, place.row, column);
    const int tuple = offset_of(indices_layout, place.row, column);
    bool is_valid = true;
    UNROLLED for (int axis = 0; axis < max_index_tuple; ++axis) {
      if (axis >= s.tuple || !is_valid) continue;
      const long index = load_index(PASS(indices), tuple + axis * s.tuple_stride, s.signed_indices);
      is_valid = index >= -(long)s.sizes[axis] && index < s.sizes[axis];
      if (!is_valid) REPORT(index_fault, index, s.sizes[axis]);
      from += is_valid ? (int)(index < 0 ? index + s.sizes[axis] : index) * s.strides[axis] : 0;
    }
    if (!is_valid) return;
    const int to = offset_of(y_layout, place.row, column);
    if (x_layout.width != y_layout.width || x_layout.width == 4) {
      const float4 quad = load_real(PASS(x), from, run);
      store_real(quad, y, y_layout, to, run);
    } else if (x_layout.width == 1) {
      store_uchar(load_uchar(PASS(x), from, run), PASS(y), to, run);
    } else if (x_layout.width == 2) {
      store_ushort(load_ushort(PASS(x), from, run), PASS(y), to, run);
    } else {
      store_ulong(load_ulong(PASS(x), from, run), PASS(y), to, run);
    }
  }
}
