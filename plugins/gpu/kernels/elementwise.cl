// A chain of links on its own. The input may come in `count` parts to be added, one below the other.

KERNEL(CountSizes) GIVEN(x)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  VALUE4 quads[1] = {LOAD_VALUE(PASS(x), offset_of(x_layout, place.row, place.column), place.count)};
  for (int part = 1; part < s.count; ++part) {
    quads[0] += LOAD_VALUE(PASS(x), offset_of(x_layout, part * result.rows + place.row, place.column), place.count);
  }
  finish(RESULT, quads, place);
}
