// The frame of every kernel, and access to tensors. Work comes in quads: four neighbouring columns of a row.
// A program defines THREADS, the size of its work-groups, and QUADS, how many quads it finishes at once.

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

// A tensor as a kernel's parameter, as a function's, and as an argument. No tensor that is written overlaps another.
#define GIVEN(x) global char* restrict x, const Layout x##_layout
#define TENSOR(x) global char* x, const Layout x##_layout
#define PASS(x) x, x##_layout
#define ELEMENTS(type, x) ((global type*)(x + x##_layout.bytes))
#define RESULT_PARAMETERS const Result result, TENSOR(fault), TENSOR(y) LINK_OPERANDS(TENSOR)
#define RESULT result, PASS(fault), PASS(y) LINK_OPERANDS(PASS)
/// To be followed by the kernel's own inputs, and a closing bracket.
#define KERNEL(Sizes)                                              \
  kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void \
  run(const Sizes s, const Result result, GIVEN(fault), GIVEN(y) LINK_OPERANDS(GIVEN),

/// A launch may have a few more groups than its work needs.
INLINE int group_index(void) { return get_group_id(1) * get_num_groups(0) + get_group_id(0); }
INLINE int item_index(void) { return group_index() * THREADS + get_local_id(0); }

/// Gives the remainder, and leaves the quotient.
INLINE int peel(int* number, const Divisor by) {
  const int quotient = (mul_hi((uint)*number, by.magic) + (uint)*number) >> by.shift;
  const int remainder = *number - quotient * by.size;
  *number = quotient;
  return remainder;
}

INLINE int row_offset(const Layout at, int row) {
  if (at.rank <= 1) return row * at.strides[0];
  int offset = 0;
  UNROLLED for (int axis = 0; axis < max_row_axes - 1; ++axis) {
    offset += peel(&row, at.sizes[axis]) * at.strides[axis];
  }
  return offset + row * at.strides[max_row_axes - 1];
}

INLINE int offset_of(const Layout at, int row, int column) { return row_offset(at, row) + column * at.column_stride; }

INLINE void report(TENSOR(fault), int step, int kind, long index, long size) {
  global Fault* const record = ELEMENTS(Fault, fault);
  if (atomic_cmpxchg(&record->step, 0, step) != 0) return;
  record->kind = kind;
  record->index = index;
  record->size = size;
}
#define REPORT(kind, index, size) report(PASS(fault), result.step, kind, index, size)

// Halves pass through integers, which every driver moves as one vector.
INLINE float4 widen(ushort4 bits) { return vload_half4(0, (const half*)&bits); }
INLINE ushort4 narrow(float4 quad) {
  ushort4 bits;
  vstore_half4_rte(quad, 0, (half*)&bits);
  return bits;
}
INLINE bool overflows_half(float4 quad) { return any((fabs(quad) >= 65520.0f) & (fabs(quad) < INFINITY)); }

/// The places of a quad's elements. Those past `count` repeat the last.
INLINE int4 quad_places(int offset, int stride, int count) {
  return offset + min((int4)(0, 1, 2, 3), (int4)(count - 1)) * stride;
}

#define GATHER_QUAD(type, t, at) \
  (type##4)(ELEMENTS(type, t)[at.x], ELEMENTS(type, t)[at.y], ELEMENTS(type, t)[at.z], ELEMENTS(type, t)[at.w])

#define DEFINE_ACCESS(type)                                                  \
  INLINE type##4 load_##type(TENSOR(t), int offset, int count) {             \
    if (t_layout.in_quads && count == 4 && (offset & 3) == 0)                \
      return *(global const type##4*)(ELEMENTS(type, t) + offset);           \
    const int4 at = quad_places(offset, t_layout.column_stride, count);      \
    return GATHER_QUAD(type, t, at);                                         \
  }                                                                          \
  INLINE void store_##type(type##4 quad, TENSOR(t), int offset, int count) { \
    global type* const first = ELEMENTS(type, t) + offset;                   \
    if (t_layout.in_quads && count == 4 && (offset & 3) == 0) {              \
      *(global type##4*)first = quad;                                        \
      return;                                                                \
    }                                                                        \
    first[0] = quad.x;                                                       \
    if (count > 1) first[t_layout.column_stride] = quad.y;                   \
    if (count > 2) first[2 * t_layout.column_stride] = quad.z;               \
    if (count > 3) first[3 * t_layout.column_stride] = quad.w;               \
  }
DEFINE_ACCESS(char)
DEFINE_ACCESS(uchar)
DEFINE_ACCESS(short)
DEFINE_ACCESS(ushort)
DEFINE_ACCESS(int)
DEFINE_ACCESS(uint)
DEFINE_ACCESS(long)
DEFINE_ACCESS(ulong)
DEFINE_ACCESS(float)

INLINE float4 load_real(TENSOR(t), int offset, int count) {
  return t_layout.width == 2 ? widen(load_ushort(PASS(t), offset, count)) : load_float(PASS(t), offset, count);
}

INLINE float load_one_real(TENSOR(t), int offset) {
  return t_layout.width == 2 ? vload_half(0, ELEMENTS(half, t) + offset) : ELEMENTS(float, t)[offset];
}

#define store_real(quad, t, layout, offset, count)              \
  do {                                                          \
    if (layout.width == 2) {                                    \
      if (overflows_half(quad)) REPORT(half_range_fault, 0, 0); \
      store_ushort(narrow(quad), t, layout, offset, count);     \
    } else {                                                    \
      store_float(quad, t, layout, offset, count);              \
    }                                                           \
  } while (0)

// Some kernels are built for the type that their main input is stored in.
#ifdef HALVES
#define STORED ushort
#define LOAD_STORED(pointer) widen(*(global const ushort4*)(pointer))
#else
#define STORED float
#define LOAD_STORED(pointer) (*(global const float4*)(pointer))
#endif

/// Where a work-item's quads belong: `rows` of them, at most QUADS, each with `count` columns.
typedef struct {
  int row, row_step, rows, column, count;
} Place;

INLINE Place quad_at(const Result result, int row, int column) {
  const Place place = {row, 0, 1, column, min(4, result.columns - column)};
  return place;
}

/// For a kernel with a work-item for each quad. Those past the end have a row past the end.
INLINE Place own_quad(const Result result) {
  int row = item_index();
  const int column = 4 * peel(&row, result.quads);
  return quad_at(result, row, column);
}

/// Takes the first quad off the front and puts `last` behind, so that a rolled loop keeps them all in registers.
#define ROTATE(quads, last)                                           \
  do {                                                                \
    UNROLLED for (int j = 1; j < QUADS; ++j) quads[j - 1] = quads[j]; \
    quads[QUADS - 1] = last;                                          \
  } while (0)

#define LOAD_QUADS(type, quads, t, place)                                                                    \
  ROLLED for (int i = 0; i < QUADS; ++i) {                                                                   \
    const int at = offset_of(t##_layout, place.row + min(i, place.rows - 1) * place.row_step, place.column); \
    ROTATE(quads, load_##type(PASS(t), at, place.count));                                                    \
  }

#define STORE_QUADS(type, quads, place)                                               \
  ROLLED for (int i = 0; i < place.rows; ++i) {                                       \
    const int at = offset_of(y_layout, place.row + i * place.row_step, place.column); \
    store_##type(quads[0], y, y_layout, at, place.count);                             \
    ROTATE(quads, quads[QUADS - 1]);                                                  \
  }

INLINE bool is_plain(const Layout at, const Place place) {
  return QUADS > 1 && at.in_quads && at.rank <= 1 && place.count == 4 && (place.column & 3) == 0;
}

/// In a plain matrix all loads are issued at once, so that their latencies overlap.
INLINE void load_reals(float4* quads, TENSOR(t), const Place place) {
  if (!is_plain(t_layout, place)) {
    LOAD_QUADS(real, quads, t, place)
    return;
  }
  const int first = place.row * t_layout.strides[0] + place.column;
  const int step = place.row_step * t_layout.strides[0];
  if (t_layout.width == 2) {
    UNROLLED for (int i = 0; i < QUADS; ++i) {
      quads[i] = widen(*(global const ushort4*)(ELEMENTS(ushort, t) + (first + min(i, place.rows - 1) * step)));
    }
  } else {
    UNROLLED for (int i = 0; i < QUADS; ++i) {
      quads[i] = *(global const float4*)(ELEMENTS(float, t) + (first + min(i, place.rows - 1) * step));
    }
  }
}

INLINE void store_reals(float4* quads, const Result result, TENSOR(fault), TENSOR(y), const Place place) {
  if (!is_plain(y_layout, place) || place.rows < QUADS) {
    STORE_QUADS(real, quads, place)
    return;
  }
  const int first = place.row * y_layout.strides[0] + place.column;
  const int step = place.row_step * y_layout.strides[0];
  if (y_layout.width == 2) {
    bool overflows = false;
    UNROLLED for (int i = 0; i < QUADS; ++i) {
      overflows |= overflows_half(quads[i]);
      *(global ushort4*)(ELEMENTS(ushort, y) + (first + i * step)) = narrow(quads[i]);
    }
    if (overflows) REPORT(half_range_fault, 0, 0);
  } else {
    UNROLLED for (int i = 0; i < QUADS; ++i) *(global float4*)(ELEMENTS(float, y) + (first + i * step)) = quads[i];
  }
}
