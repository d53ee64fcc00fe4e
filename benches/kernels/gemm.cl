// C (f32, m x n) = A (bf16, m x k) * B (bf16, k x n), all row-major, in the Xe style:
// each sub-group owns a TILE_M x TILE_N tile of C. The peers run this one.

#include "xe_emu.cl"

#define ROWS (TILE_M / 8)
#define COLS (TILE_N / LANES)

kernel KERNEL_SHAPE void gemm(global const ushort *restrict a_base,
                              global const ushort *restrict b_base,
                              global float *restrict c_base, int m, int n, int k)
{
    const surface16 a = {a_base, k, m, k}, b = {b_base, n, k, n};
    const surface32 c = {c_base, n, m, n};
    const int x = get_group_id(0) * TILE_N, y = get_group_id(1) * TILE_M;
    DECLARE_SCRATCH(ROWS);

    c_tile sum[ROWS][COLS];
    UNROLL for (int i = 0; i < ROWS; i++)
        UNROLL for (int j = 0; j < COLS; j++) clear(&sum[i][j]);

    for (int step = 0; step < k; step += 16) {
        a_tile left[ROWS];
        TILE_LOOP for (int i = 0; i < ROWS; i++) left[i] = read_8r16(a, step, y + 8 * i, SCRATCH(i));
        SYNC();
        TILE_LOOP for (int j = 0; j < COLS; j++) {
            b_tile right;
            read_vnni_16r16(b, x + LANES * j, step, &right);
            TILE_LOOP for (int i = 0; i < ROWS; i++) mad_k16(left[i], &right, &sum[i][j]);
        }
        SYNC();
    }

    TILE_LOOP for (int i = 0; i < ROWS; i++)
        TILE_LOOP for (int j = 0; j < COLS; j++) write_8r16(c, x + LANES * j, y + 8 * i, &sum[i][j]);
}
