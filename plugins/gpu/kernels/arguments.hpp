// What kernels are given by value. It is both C++ and OpenCL C, so that the two sides cannot disagree.
// A kernel whose records are all zeros must touch no memory: it is launched so, to make the driver finish its build.
#ifdef __cplusplus
#pragma once
#include <cstdint>
#define RECORD(name) struct name
namespace tercet::gpu {
using Offset = std::int64_t;
#else
#define RECORD(name)        \
  typedef struct name name; \
  struct name
typedef long Offset;
#endif

enum { max_links = 6, max_row_axes = 5, max_index_tuple = 8 };
enum { index_fault = 1, division_fault, half_range_fault };

/// For dividing numbers below 2^31 by a multiplication and a shift.
RECORD(Divisor) {
  int size;
  unsigned magic;
  int shift;
};

/// How a tensor lies, seen as a matrix. Strides are in elements.
RECORD(Layout) {
  Offset bytes;
  /// The bytes of an element. Reals are floats or halves.
  int width;
  /// Whether the columns are contiguous, and each row is aligned for four elements.
  int in_quads;
  int column_stride;
  /// The axes that a row's number is made of, innermost first. Those past `rank` are unused.
  int rank;
  int strides[max_row_axes];
  Divisor sizes[max_row_axes - 1];
};

/// The first fault of a run. `step` counts from 1.
RECORD(Fault) {
  int step;
  int kind;
  Offset index;
  Offset size;
};

/// A kernel's result, and what is applied to it before it is stored.
RECORD(Result) {
  int rows;
  int columns;
  /// The columns in fours, rounded up.
  Divisor quads;
  /// A bit for each link of the program that is in use.
  int links;
  /// A Clamp's bounds, or an Elu's alpha.
  float low[max_links];
  float high[max_links];
  int step;
};

/// One spatial axis of a window. Positions wrap around as unsigned numbers, which leaves those in the pads outside.
RECORD(WindowAxis) {
  Divisor output;
  Divisor taps;
  unsigned input;
  unsigned stride;
  unsigned dilation;
  unsigned pad_begin;
  unsigned pad_end;
  int input_stride;
};

/// A window over images with contiguous channels. `x` is the innermost axis, and unused axes have size 1.
RECORD(WindowSizes) {
  WindowAxis x, y, z;
  int image_stride;
};

/// `batches` products of [rows, depth] and [columns, depth]. The rows of the two tensors' layouts are the batches.
RECORD(ProductSizes) {
  int batches;
  int rows;
  int columns;
  int depth;
  int a_row_stride;
  int b_row_stride;
  /// How far each batch, and each part of a split sum, moves the result.
  int batch_rows;
  int batch_columns;
  int part_rows;
  /// The depth of each part.
  int part_depth;
  Divisor row_tiles;
  Divisor column_tiles;
  Divisor parts;
  /// For a convolution: the depth of each tap.
  Divisor channels;
  WindowSizes window;
};

RECORD(CountSizes) { int count; };

RECORD(SlidingSizes) {
  WindowSizes window;
  /// For an average: whether the pads count.
  int counts_pads;
  /// For work in strips or tiles: their number along x and along y, and in all.
  Divisor across;
  Divisor down;
  int count;
};

/// The rows of the layouts are the batches.
RECORD(AttentionSizes) {
  int batches;
  int queries;
  int keys;
  int depth;
  int query_stride;
  int key_stride;
  int value_stride;
  int mask_stride;
  int hidden_stride;
  int causal;
  int nan_as_zero;
  /// Whether `hidden` is read.
  int hides;
  Divisor query_tiles;
  Divisor value_tiles;
};

/// Work along the rows of a matrix, each shared by 2^lane_shift work-items.
RECORD(RowSizes) {
  int rows;
  int length;
  int lane_shift;
  /// Whether neighbouring work-items take neighbouring rows, since those are what is contiguous.
  int across_rows;
  /// A long row may be cut into parts, each with a result.
  Divisor parts;
  int part_length;
  /// What they mean is up to each kernel.
  int flags;
  float factor;
  float bias;
  float exponent;
};

RECORD(GatherSizes) {
  /// The numbers in each index, and how far apart they lie.
  int tuple;
  int tuple_stride;
  int signed_indices;
  int sizes[max_index_tuple];
  int strides[max_index_tuple];
};

/// Up to two resampled axes. The result's rows are (outer, a, b).
RECORD(ResampleSizes) {
  Divisor a, b;
  int a_taps, b_taps;
};

#undef RECORD
#ifdef __cplusplus
}  // namespace tercet::gpu
#endif
