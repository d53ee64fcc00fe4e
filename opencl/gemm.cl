// chips: pvc bmg lnl ptl cri nvl-p
// options: -cl-std=CL3.0 -cl-intel-256-GRF-per-thread
//
// C (m x n) = A (m x k) * B (k x n), all row-major. The `_tb` kernels take B transposed (n x k).
// C is float, or int for int8. Leading dimensions count elements.
//
// A sub-group keeps a 32 x 64 tile of C in 128 registers, and a work-group of 32 x 4 work-items
// covers 128 x 128. Ragged edges need no code: loads give zero outside a surface, and stores
// skip it. But a surface is at least 64 bytes wide and a whole number of dwords, so a shorter or
// odd row takes in some of its padding, which must be zero in A and B, and is overwritten in C.

#define LANES 16
#define TILE_M 32
#define TILE_N 64
#define TILES_DOWN 4
#define TILES_ACROSS 2
#define ROWS (TILE_M / 8)     // a DPAS gives 8 rows
#define COLS (TILE_N / LANES) // of 16 columns,
#define DEPTHS 2              // from 32 bytes of k, and a step takes two of those
#define STEP_BYTES (32 * DEPTHS)
#define STEPS_AHEAD 3

// `type` and `transposed` are constants in each kernel, so inlining leaves one case of each test.
#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) __attribute__((opencl_unroll_hint)) for (int i = 0; i < (count); i++)

typedef enum { BF16, F16, TF32, INT8 } element;

INLINE int size_of(element type) { return type == TF32 ? 4 : type == INT8 ? 1 : 2; }

// The matrix starts `skew` bytes into each row of its surface.
typedef struct { global void *base; int width, height, pitch; uint skew; } surface;

#define AT(s, size, x, y) (s).base, (s).width, (s).height, (s).pitch, (int2)((x) + (int)((s).skew / (size)), y)

INLINE surface matrix(global const void *base, int rows, int columns, int leading, int size)
{
    int pitch = leading * size, legal_width = max((columns * size + 3) & ~3, 64);
    return (surface){(global void *)base, min(legal_width, pitch), rows, pitch, 0};
}

// One step of A. DPAS takes 16 bits a lane from each row, or for tf32 32 bits from every other.
typedef struct { short8 narrow[DEPTHS][ROWS]; float4 wide[DEPTHS][ROWS]; } a_step;
typedef struct { int8 block[DEPTHS][COLS]; } b_step;
typedef struct { uint8 block[ROWS][COLS]; } c_tile;

INLINE void load_a(element type, surface a, int k, int y, private a_step *out)
{
    uint words[DEPTHS * ROWS * 4];
    ushort halves[DEPTHS * ROWS * 8];
    if (type == TF32)
        intel_sub_group_2d_block_read_32b_32r8x2c(AT(a, 4, k, y), words);
    else if (type == INT8)
        intel_sub_group_2d_block_read_8b_32r32x2c(AT(a, 1, k, y), halves);
    else
        intel_sub_group_2d_block_read_16b_32r16x2c(AT(a, 2, k, y), halves);
    EACH(d, DEPTHS) EACH(i, ROWS) {
        if (type == TF32)
            out->wide[d][i] = as_float4(vload4(d * ROWS + i, words));
        else
            out->narrow[d][i] = as_short8(vload8(d * ROWS + i, halves));
    }
}

// DPAS wants each dword of B to run along k: a VNNI load does that, and so does a transposed one.
INLINE void load_b(element type, bool transposed, surface b, int k, int x, private b_step *out)
{
    uint words[32];
    if (transposed) {
        int dword = k * size_of(type) / 4;
        EACH(j, COLS) EACH(d, DEPTHS) {
            intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(b, 4, dword + 8 * d, x + LANES * j), words);
            out->block[d][j] = as_int8(vload8(0, words));
        }
    } else if (type == TF32) {
        EACH(j, COLS) {
            intel_sub_group_2d_block_read_32b_16r16x1c(AT(b, 4, x + LANES * j, k), words);
            EACH(d, DEPTHS) out->block[d][j] = as_int8(vload8(d, words));
        }
    } else if (type == INT8) {
        EACH(d, DEPTHS) {
            intel_sub_group_2d_block_read_transform_8b_32r16x4c(AT(b, 1, x, k + 32 * d), words);
            EACH(j, COLS) out->block[d][j] = as_int8(vload8(j, words));
        }
    } else {
        EACH(pair, COLS / 2) {
            intel_sub_group_2d_block_read_transform_16b_32r16x2c(AT(b, 2, x + 2 * LANES * pair, k), words);
            EACH(j, 2) EACH(d, DEPTHS) out->block[d][2 * pair + j] = as_int8(vload8(j * DEPTHS + d, words));
        }
    }
}

// The sub-groups share the work of prefetching the group's step: each takes 16 rows of 64 bytes.
INLINE void prefetch_step(element type, bool transposed, surface a, surface b, int k)
{
    int size = size_of(type), share = get_sub_group_id();
    int x = get_group_id(0) * TILES_ACROSS * TILE_N, y = get_group_id(1) * TILES_DOWN * TILE_M;
    int shares_across = TILES_ACROSS * TILE_N * size / 64;
    int b_byte = transposed ? k * size : x * size + 64 * (share % shares_across);
    int b_row = transposed ? x + 16 * share : k + 16 * (share / shares_across);
    intel_sub_group_2d_block_prefetch_8b_16r32x2c(AT(a, 1, k * size, y + 16 * share));
    intel_sub_group_2d_block_prefetch_8b_16r32x2c(AT(b, 1, b_byte, b_row));
}

INLINE uint8 dpas(element type, short8 narrow, float4 wide, int8 b, uint8 c)
{
    switch (type) {
    case BF16: return as_uint8(intel_sub_group_bf16_bf16_matrix_mad_k16(narrow, b, as_float8(c)));
    case F16: return as_uint8(intel_sub_group_f16_f16_matrix_mad_k16(narrow, b, as_float8(c)));
    case TF32: return as_uint8(intel_sub_group_tf32_tf32_matrix_mad_k8(wide, as_float8(b), as_float8(c)));
    case INT8: return as_uint8(intel_sub_group_i8_i8_matrix_mad_k32(narrow, b, as_int8(c)));
    }
}

// The tile of A * B whose corner is at column x and row y.
INLINE void multiply(element type, bool transposed, surface a, surface b, int depth, int x, int y,
                     private c_tile *sum)
{
    int step = STEP_BYTES / size_of(type), k = 0;
    EACH(i, ROWS) EACH(j, COLS) sum->block[i][j] = 0;
    __attribute__((opencl_unroll_hint(1)))
    for (int ahead = 0; ahead < STEPS_AHEAD; ahead++) prefetch_step(type, transposed, a, b, ahead * step);
    do {
        a_step left;
        b_step right;
        load_a(type, a, k, y, &left);
        load_b(type, transposed, b, k, x, &right);
        prefetch_step(type, transposed, a, b, k + STEPS_AHEAD * step);
        EACH(d, DEPTHS) EACH(j, COLS) EACH(i, ROWS)
            sum->block[i][j] = dpas(type, left.narrow[d][i], left.wide[d][i], right.block[d][j], sum->block[i][j]);
        k += step;
    } while (k < depth);
}

INLINE void store(surface c, int x, int y, private c_tile *tile)
{
    EACH(i, ROWS) EACH(j, COLS) {
        uint words[8];
        vstore8(tile->block[i][j], 0, words);
        intel_sub_group_2d_block_write_32b_8r16x1c(AT(c, 4, x + LANES * j, y + 8 * i), words);
    }
}

// A kernel of such tiles, and the corner of this sub-group's.
#define TILES kernel __attribute__((reqd_work_group_size(TILES_ACROSS * LANES, TILES_DOWN, 1), intel_reqd_sub_group_size(LANES)))

INLINE int tile_x(void) { return (get_group_id(0) * TILES_ACROSS + get_sub_group_id() % TILES_ACROSS) * TILE_N; }
INLINE int tile_y(void) { return (get_group_id(1) * TILES_DOWN + get_sub_group_id() / TILES_ACROSS) * TILE_M; }

// contract.cl builds its own entry points on all of the above.
#ifndef TILES_ONLY

INLINE void gemm(element type, bool transposed, global const void *a, global const void *b, global void *c,
                 int m, int n, int k, int lda, int ldb, int ldc)
{
    int x = tile_x(), y = tile_y();
    if (x >= n || y >= m) return;

    surface left = matrix(a, m, k, lda, size_of(type));
    surface right = matrix(b, transposed ? n : k, transposed ? k : n, ldb, size_of(type));
    c_tile product;
    multiply(type, transposed, left, right, k, x, y, &product);
    store(matrix(c, m, n, ldc, 4), x, y, &product);
}

#define KERNEL(name, type, transposed, in, out)                                               \
    TILES void name(global const in *a, global const in *b, global out *c, int m, int n,      \
                    int k, int lda, int ldb, int ldc)                                         \
    {                                                                                         \
        gemm(type, transposed, a, b, c, m, n, k, lda, ldb, ldc);                              \
    }

KERNEL(gemm_bf16, BF16, false, ushort, float)
KERNEL(gemm_bf16_tb, BF16, true, ushort, float)
KERNEL(gemm_f16, F16, false, half, float)
KERNEL(gemm_f16_tb, F16, true, half, float)
KERNEL(gemm_tf32, TF32, false, float, float)
KERNEL(gemm_tf32_tb, TF32, true, float, float)
KERNEL(gemm_int8, INT8, false, char, int)
KERNEL(gemm_int8_tb, INT8, true, char, int)

#endif
