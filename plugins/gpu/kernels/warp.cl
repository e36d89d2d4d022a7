// What a warp of 32 work-items does on NVIDIA's tensor cores, from compute capability 8.0 on. Each step has a form in
// PTX, and one in plain OpenCL C that follows the PTX manual's layout of fragments, so that any device can test the
// tiling. A chunk is 8 halves.

#ifdef PTX

/// A lane's share of a matrix of 8 x 8.
typedef uint Matrix;

INLINE uint shared_address(local const uint4* chunk) { return (uint)(ulong)chunk; }

/// Starts to copy a chunk, or to write zeros.
INLINE void start_copy(local uint4* to, global const ushort* from, bool wanted) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :
                   : "r"(shared_address(to)), "l"((ulong)from), "r"(wanted ? 16 : 0)
                   : "memory");
}
INLINE void end_group_of_copies(void) { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }
#define WAIT_FOR_COPIES(groups_left) __asm__ volatile("cp.async.wait_group %0;" ::"n"(groups_left) : "memory")

/// Lane l gives the chunk that is row l % 8 of matrix l / 8.
#define LOAD_FOUR_MATRICES(m, chunks, place_for, first_row, first_chunk)                                   \
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"                      \
                   : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                                        \
                   : "r"(shared_address(chunks + place_for(get_local_id(0) % 32, first_row, first_chunk))) \
                   : "memory")

INLINE void multiply_matrices(float* sums, const Matrix* a, const Matrix b0, const Matrix b1) {
  __asm__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
          "{%0, %1, %2, %3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#else

/// Plain lanes cannot share, so each holds the rows that its own sums need: one if the matrix is on the left, and two
/// if it is on the right.
typedef struct {
  uint4 left, right[2];
} Matrix;

INLINE void start_copy(local uint4* to, global const ushort* from, bool wanted) {
  *to = wanted ? *(global const uint4*)from : (uint4)(0);
}
INLINE void end_group_of_copies(void) {}
#define WAIT_FOR_COPIES(groups_left)

#define LOAD_FOUR_MATRICES(m, chunks, place_for, first_row, first_chunk)                            \
  UNROLLED for (int matrix = 0; matrix < 4; ++matrix) {                                             \
    const int own = get_local_id(0) % 32;                                                           \
    m[matrix].left = (chunks)[place_for(8 * matrix + own / 4, first_row, first_chunk)];             \
    m[matrix].right[0] = (chunks)[place_for(8 * matrix + own % 4 * 2, first_row, first_chunk)];     \
    m[matrix].right[1] = (chunks)[place_for(8 * matrix + own % 4 * 2 + 1, first_row, first_chunk)]; \
  }

static __attribute__((noinline)) float dot_of_chunks(uint4 a, uint4 b) {
  return dot(widen(as_ushort4(a.lo)), widen(as_ushort4(b.lo))) + dot(widen(as_ushort4(a.hi)), widen(as_ushort4(b.hi)));
}

INLINE void multiply_matrices(float* sums, const Matrix* a, const Matrix b0, const Matrix b1) {
  UNROLLED for (int i = 0; i < 4; ++i) {
    sums[i] += dot_of_chunks(a[i / 2].left, b0.right[i % 2]) + dot_of_chunks(a[i / 2 + 2].left, b1.right[i % 2]);
  }
}

#endif
// `multiply_matrices` adds [16, 16] times [8, 16] transposed to [16, 8]. The left matrices are the top left, bottom
// left, top right and bottom right. Lane l holds columns 2 (l % 4) and the next, of rows l / 4 and l / 4 + 8.
