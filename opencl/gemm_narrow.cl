// chips: cri nvl-p
// options: -cl-std=CL3.0 -cl-intel-256-GRF-per-thread
//
// The product of gemm.cl for Xe3p's 8-bit and 4-bit floats, with and without block scales. The
// factors move as int8 does, so `depth`, `lda` and `ldb` count bytes. A byte holds two 4-bit values
// that are neighbours along k, the first in its low bits.
//
// An MX type has one E8M0 scale for each 32 values of k. Those of a row of A, or of a column of B,
// are consecutive, and `lds` bytes from the next one's. `lds` is a multiple of 4.

#define TILES_ONLY
#include "gemm.cl"

typedef enum { E4M3, E5M2, E2M1, MXFP8, MXFP4 } narrow;

// The compiler has these, and its header does not declare them.
float8 __attribute__((overloadable)) intel_sub_group_e4m3_e4m3_matrix_mad_k32(short8 a, int8 b, float8 c);
float8 __attribute__((overloadable)) intel_sub_group_e5m2_e5m2_matrix_mad_k32(short8 a, int8 b, float8 c);

// The scales of one step, for this lane's row or column. 8-bit floats use the first two.
INLINE uchar4 load_scales(narrow type, global const uchar *scales, int index, int count, int lds, int k)
{
    global const uchar *own = scales + (size_t)min(index, count - 1) * lds;
    if (type == MXFP4) return *(global const uchar4 *)(own + k / 16);
    return type == MXFP8 ? (*(global const uchar2 *)(own + k / 32)).xyxy : (uchar4)0;
}

INLINE float8 narrow_dpas(narrow type, short8 a, int8 b, float8 c, uchar4 row, uchar4 column, int d)
{
    switch (type) {
    case E4M3: return intel_sub_group_e4m3_e4m3_matrix_mad_k32(a, b, c);
    case E5M2: return intel_sub_group_e5m2_e5m2_matrix_mad_k32(a, b, c);
    case E2M1: return intel_sub_group_e2m1_e2m1_matrix_mad_k64(a, b, c);
    case MXFP8: return intel_sub_group_hf8_hf8_scaled_matrix_mad_k32(a, b, c, d ? row.y : row.x, d ? column.y : column.x);
    case MXFP4: return intel_sub_group_e2m1_e2m1_scaled_matrix_mad_k64(a, b, c, d ? row.hi : row.lo, d ? column.hi : column.lo);
    }
}

INLINE void gemm(narrow type, bool transposed, global const uchar *a, global const uchar *b, global float *c,
                 int m, int n, int depth, int lda, int ldb, int ldc,
                 global const uchar *a_scales, global const uchar *b_scales, int lds)
{
    int x = tile_x(), y = tile_y(), lane = get_sub_group_local_id(), k = 0;
    if (x >= n || y >= m) return;

    surface left = matrix(a, m, depth, lda, 1);
    surface right = matrix(b, transposed ? n : depth, transposed ? depth : n, ldb, 1);
    c_tile sum;
    EACH(i, ROWS) EACH(j, COLS) sum.block[i][j] = 0;
    do {
        a_step from_a;
        b_step from_b;
        uchar4 rows[ROWS], columns[COLS];
        load_a(INT8, left, k, y, &from_a);
        load_b(INT8, transposed, right, k, x, &from_b);
        prefetch_step(INT8, transposed, left, right, k + STEPS_AHEAD * STEP_BYTES);
        EACH(i, ROWS) rows[i] = load_scales(type, a_scales, y + 8 * i + lane % 8, m, lds, k);
        EACH(j, COLS) columns[j] = load_scales(type, b_scales, x + LANES * j + lane, n, lds, k);
        EACH(d, DEPTHS) EACH(j, COLS) EACH(i, ROWS)
            sum.block[i][j] = as_uint8(narrow_dpas(type, from_a.narrow[d][i], from_b.block[d][j],
                                                   as_float8(sum.block[i][j]), rows[i], columns[j], d));
        k += STEP_BYTES;
    } while (k < depth);
    store(matrix(c, m, n, ldc, 4), x, y, &sum);
}

#define KERNEL(name, type, transposed)                                                              \
    TILES void name(global const uchar *a, global const uchar *b, global float *c, int m, int n,    \
                    int depth, int lda, int ldb, int ldc, global const uchar *a_scales,             \
                    global const uchar *b_scales, int lds)                                          \
    {                                                                                               \
        gemm(type, transposed, a, b, c, m, n, depth, lda, ldb, ldc, a_scales, b_scales, lds);       \
    }
#define KERNELS(name, type) KERNEL(gemm_##name, type, false) KERNEL(gemm_##name##_tb, type, true)

KERNELS(e4m3, E4M3)
KERNELS(e5m2, E5M2)
KERNELS(e2m1, E2M1)
KERNELS(mxfp8, MXFP8)
KERNELS(mxfp4, MXFP4)
