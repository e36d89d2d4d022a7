// LRN along the columns, over `length` neighbours on each side.

KERNEL(RowSizes) GIVEN(x)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  const int first = row_offset(x_layout, place.row);
  const int4 columns = place.column + (int4)(0, 1, 2, 3);
  float4 squares = 0.0f;
  for (int other = max(place.column - s.length, 0); other < min(place.column + 4 + s.length, result.columns); ++other) {
    const float element = load_one_real(PASS(x), first + other * x_layout.column_stride);
    squares += select((float4)(0.0f), (float4)(element * element), abs(columns - other) <= (uint)s.length);
  }
  const float4 own = load_real(PASS(x), first + place.column * x_layout.column_stride, place.count);
  float4 quads[1] = {own / pow(s.bias + s.factor * squares, (float4)(s.exponent))};
  finish(RESULT, quads, place);
}
