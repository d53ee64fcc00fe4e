// chips: pvc bmg ptl cri nvl-p
// options: -cl-std=CL3.0 -cl-intel-256-GRF-per-thread
//
// D = alpha * A * B + beta * C for each matrix of a batch, row-major as in gemm.cl.
// C is not read when beta is 0. Each vector has A, B, C and D in that order.

#include "tensor.h"

typedef struct {
    int4 pitch, transposed, conjugated;
    uint2 alpha, beta; // real and imaginary parts: floats, or ints for int8
    int m, n, k, reads_c;
    int storage; // of C and D
} problem;

#define PARAMETERS \
    global const void *a, global const void *b, global const void *c, global void *d, global const long4 *starts, problem p

typedef struct { surface a, b, c, d; } surfaces;

INLINE surfaces locate(PARAMETERS, int in, int out)
{
    long4 start = starts[get_group_id(2)];
    return (surfaces){operand(a, start.s0, p.transposed.s0, p.m, p.k, p.pitch.s0, in),
                      operand(b, start.s1, p.transposed.s1, p.k, p.n, p.pitch.s1, in),
                      operand(c, start.s2, p.transposed.s2, p.m, p.n, p.pitch.s2, out),
                      operand(d, start.s3, false, p.m, p.n, p.pitch.s3, out)};
}

// The types of DPAS take gemm.cl's tiles. The first kernels transpose only B, and store 32 bits.

INLINE uint8 scale_and_add(element type, uint scale, uint8 x, uint8 y)
{
    return type == INT8 ? scale * x + y : as_uint8(fma((float8)as_float(scale), as_float8(x), as_float8(y)));
}

INLINE void contract(element type, bool transposed, PARAMETERS)
{
    int x = tile_x(), y = tile_y();
    if (x >= p.n || y >= p.m) return;

    surfaces s = locate(a, b, c, d, starts, p, size_of(type), 4);
    c_tile sum;
    multiply(type, transposed, s.a, s.b, p.k, x, y, &sum);
    EACH(i, ROWS) EACH(j, COLS) sum.block[i][j] = scale_and_add(type, p.alpha.x, sum.block[i][j], 0);
    if (p.reads_c) EACH(j, COLS) {
        uint words[TILE_M];
        intel_sub_group_2d_block_read_32b_32r16x1c(AT(s.c, 4, x + LANES * j, y), words);
        EACH(i, ROWS) sum.block[i][j] = scale_and_add(type, p.beta.x, vload8(i, words), sum.block[i][j]);
    }
    store(s.d, x, y, &sum);
}

// One step of an A whose rows are contiguous in m. A transposed load gives each lane one k.
INLINE void load_transposed_a(element type, surface a, int k, int y, private a_step *out)
{
    uint lane = get_sub_group_local_id(), words[8], later[8];
    if (type == TF32) {
        // DPAS takes two rows of 8 in a register, so each pair of rows exchanges its halves.
        EACH(i, ROWS) {
            intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(a, 4, y + 8 * i, k), words);
            EACH(j, 4) {
                uint even = words[2 * j], odd = words[2 * j + 1];
                uint exchanged = intel_sub_group_shuffle_xor(lane < 8 ? odd : even, 8);
                out->wide[0][i][j] = as_float(lane < 8 ? even : exchanged);
                out->wide[1][i][j] = as_float(lane < 8 ? exchanged : odd);
            }
        }
    } else if (type == INT8) {
        // DPAS takes two consecutive k in each lane.
        EACH(d, DEPTHS) {
            intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(a, 4, y / 4, k + 32 * d), words);
            intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(a, 4, y / 4, k + 32 * d + LANES), later);
            EACH(j, 8) {
                uchar4 even = as_uchar4(intel_sub_group_shuffle_down(words[j], later[j], lane));
                uchar4 odd = as_uchar4(intel_sub_group_shuffle_down(words[j], later[j], lane + 1));
                EACH(i, 4) out->narrow[d][j / 2][4 * (j % 2) + i] = upsample(odd[i], even[i]);
            }
        }
    } else {
        EACH(d, DEPTHS) EACH(i, ROWS / 2) {
            intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(a, 4, y / 2 + 8 * i, k + LANES * d), words);
            EACH(j, 2) out->narrow[d][2 * i + j] = as_short8(vload4(j, words));
        }
    }
}

// Like gemm.cl's `multiply`, for such an A.
INLINE void multiply_transposed_a(element type, bool transposed, surface a, surface b, int depth, int x, int y,
                                  private c_tile *sum)
{
    int k = 0;
    EACH(i, ROWS) EACH(j, COLS) sum->block[i][j] = 0;
    do {
        a_step left;
        b_step right;
        load_transposed_a(type, a, k, y, &left);
        load_b(type, transposed, b, k, x, &right);
        EACH(d, DEPTHS) EACH(j, COLS) EACH(i, ROWS)
            sum->block[i][j] = dpas(type, left.narrow[d][i], left.wide[d][i], right.block[d][j], sum->block[i][j]);
        k += STEP_BYTES / size_of(type);
    } while (k < depth);
}

// Any of A, B and C may be transposed, and C and D may be 16-bit floats.
INLINE void contract_general(element type, PARAMETERS)
{
    int x = tile_x(), y = tile_y(), storage = type == INT8 ? STORED_32 : p.storage;
    if (x >= p.n || y >= p.m) return;

    surfaces s = locate(a, b, c, d, starts, p, size_of(type), get_stored_size(storage));
    c_tile sum;
    // A loop for each layout, because branches inside one make the compiler copy the operands.
    if (p.transposed.s0 && p.transposed.s1)
        multiply_transposed_a(type, true, s.a, s.b, p.k, x, y, &sum);
    else if (p.transposed.s0)
        multiply_transposed_a(type, false, s.a, s.b, p.k, x, y, &sum);
    else if (p.transposed.s1)
        multiply(type, true, s.a, s.b, p.k, x, y, &sum);
    else
        multiply(type, false, s.a, s.b, p.k, x, y, &sum);
    EACH(i, ROWS / 2) EACH(j, COLS) {
        square result, addend;
        uint16 words = (uint16)(scale_and_add(type, p.alpha.x, sum.block[2 * i][j], 0),
                                scale_and_add(type, p.alpha.x, sum.block[2 * i + 1][j], 0));
        if (p.reads_c) {
            load_converted(s.c, storage, p.transposed.s2, x + LANES * j, y + LANES * i, &addend);
            words = (uint16)(scale_and_add(type, p.beta.x, as_uint8(vload8(0, addend.row)), words.lo),
                             scale_and_add(type, p.beta.x, as_uint8(vload8(1, addend.row)), words.hi));
        }
        vstore16(as_float16(words), 0, result.row);
        store_converted(s.d, storage, x + LANES * j, y + LANES * i, &result);
    }
}

#define CONTRACT(name, type)                                                           \
    TILES void name(PARAMETERS) { contract(type, false, a, b, c, d, starts, p); }      \
    TILES void name##_tb(PARAMETERS) { contract(type, true, a, b, c, d, starts, p); }  \
    TILES void name##_general(PARAMETERS) { contract_general(type, a, b, c, d, starts, p); }

CONTRACT(contract_bf16, BF16)
CONTRACT(contract_f16, F16)
CONTRACT(contract_tf32, TF32)
CONTRACT(contract_int8, INT8)

// True f32 is a chain of fused multiply-adds in rising k. A, B and C may be transposed.
SQUARES void contract_f32(PARAMETERS)
{
    int x = get_group_id(0) * LANES, y = first_row();
    if (y >= p.m) return;

    surfaces s = locate(a, b, c, d, starts, p, 4, get_stored_size(p.storage));
    square sum = {0}, left, right;
    for (int k = 0; k < p.k; k += LANES) {
        load_square(s.a, p.transposed.s0, k, y, &left);
        load_square(s.b, p.transposed.s1, x, k, &right);
        EACH(l, LANES) EACH(i, LANES) sum.row[i] = fma(sub_group_broadcast(left.row[i], l), right.row[l], sum.row[i]);
    }
    EACH(i, LANES) sum.row[i] *= as_float(p.alpha.x);
    if (p.reads_c) {
        load_converted(s.c, p.storage, p.transposed.s2, x, y, &left);
        EACH(i, LANES) sum.row[i] = fma(as_float(p.beta.x), left.row[i], sum.row[i]);
    }
    store_converted(s.d, p.storage, x, y, &sum);
}

// A complex number lies in two lanes, as in memory: the real part, then the imaginary.

INLINE float conjugate(float z, bool is_conjugated) { return is_conjugated && get_sub_group_local_id() & 1 ? -z : z; }

INLINE float times_i(float z) { return intel_sub_group_shuffle_xor(conjugate(z, true), 1); }

INLINE float times(uint2 scale, float z) { return fma(as_float(scale.y), times_i(z), as_float(scale.x) * z); }

// `row_count` rows of 8 complex numbers. `x` counts floats.
INLINE void load_complex(surface from, bool transposed, int x, int y, int row_count, private square *out)
{
    if (transposed) {
        EACH(part, row_count / 8) {
            square parts;
            load_square(from, true, x / 2, 2 * y + LANES * part, &parts);
            EACH(i, 8) out->row[8 * part + i] = interleave_lanes((float2)(parts.row[2 * i], parts.row[2 * i + 1]), 0);
        }
    } else {
        EACH(part, row_count / 8) {
            uint words[8];
            intel_sub_group_2d_block_read_32b_8r16x1c(AT(from, 4, x, y + 8 * part), words);
            EACH(i, 8) out->row[8 * part + i] = as_float(words[i]);
        }
    }
}

// B is summed twice, scaled by A's real parts and by its imaginary parts.
SQUARES void contract_c32(PARAMETERS)
{
    int x = get_group_id(0) * LANES, y = first_row();
    if (y >= p.m) return;

    surfaces s = locate(a, b, c, d, starts, p, 8, 8);
    square sum = {0}, imaginary = {0}, left, right;
    for (int k = 0; k < p.k; k += 8) {
        load_complex(s.a, p.transposed.s0, 2 * k, y, LANES, &left);
        load_complex(s.b, p.transposed.s1, x, k, 8, &right);
        EACH(l, 8) EACH(i, LANES) {
            sum.row[i] = fma(sub_group_broadcast(left.row[i], 2 * l), right.row[l], sum.row[i]);
            imaginary.row[i] = fma(sub_group_broadcast(left.row[i], 2 * l + 1), right.row[l], imaginary.row[i]);
        }
    }
    // Conjugating B is conjugating A, and then the product.
    float sign = p.conjugated.s0 == p.conjugated.s1 ? 1.0f : -1.0f;
    EACH(i, LANES) sum.row[i] = times(p.alpha, conjugate(sum.row[i] + sign * times_i(imaginary.row[i]), p.conjugated.s1));
    if (p.reads_c) {
        load_complex(s.c, p.transposed.s2, x, y, LANES, &left);
        EACH(i, LANES) sum.row[i] += times(p.beta, conjugate(left.row[i], p.conjugated.s2));
    }
    EACH(i, LANES) sum.row[i] = conjugate(sum.row[i], p.conjugated.s3);
    store_square(s.d, x, y, &sum);
}
