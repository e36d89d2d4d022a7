// Moves elements of any type. Between two widths they are reals. Columns from `count` on are zeros.

#define MOVE(type, element)                                                                        \
  {                                                                                                \
    element##4 quad = 0;                                                                           \
    if (given > 0) quad = load_##type(PASS(x), from, given);                                       \
    if (given < 4) quad = (element##4)(quad.x, given > 1 ? quad.y : 0, given > 2 ? quad.z : 0, 0); \
    store_##type(quad, y, y_layout, to, place.count);                                              \
  }

KERNEL(CountSizes) GIVEN(x)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  const int from = offset_of(x_layout, place.row, place.column);
  const int to = offset_of(y_layout, place.row, place.column);
  const int given = min(4, s.count - place.column);
  if (x_layout.width != y_layout.width || x_layout.width == 4) MOVE(real, float)
  else if (x_layout.width == 1) MOVE(uchar, uchar)
  else if (x_layout.width == 2) MOVE(ushort, ushort)
  else MOVE(ulong, ulong)
}
