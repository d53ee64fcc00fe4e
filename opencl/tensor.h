// Shared by the tensor kernels: batches of matrices, and 16 x 16 tiles.
//
// The third axis of the grid indexes matrices. `starts` has an entry for each, with the byte
// offset of every operand's matrix, so a batch may have any number of axes and any strides.

#define TILES_ONLY
#include "gemm.cl"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// The surface of a matrix at any offset: its base's remainder moves into x and the width.
INLINE surface operand(global const void *buffer, long start, bool transposed, int rows, int columns,
                       int pitch, int size)
{
    int skew = start & 63, width = skew + (transposed ? rows : columns) * size;
    surface whole = matrix((global const char *)buffer + (start - skew), transposed ? columns : rows, width, pitch, 1);
    whole.skew = skew;
    return whole;
}

// 16 rows, with a column in each lane.
typedef struct { float row[LANES]; } square;

INLINE void load_square(surface from, bool transposed, int x, int y, private square *out)
{
    uint words[LANES], upper[8], lower[8];
    if (transposed) {
        intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(from, 4, y, x), upper);
        intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(from, 4, y + 8, x), lower);
        EACH(i, 8) out->row[i] = as_float(upper[i]), out->row[i + 8] = as_float(lower[i]);
    } else {
        intel_sub_group_2d_block_read_32b_16r16x1c(AT(from, 4, x, y), words);
        EACH(i, LANES) out->row[i] = as_float(words[i]);
    }
}

INLINE void store_square(surface to, int x, int y, private square *tile)
{
    EACH(part, 2) {
        uint words[8];
        EACH(i, 8) words[i] = as_uint(tile->row[8 * part + i]);
        intel_sub_group_2d_block_write_32b_8r16x1c(AT(to, 4, x, y + 8 * part), words);
    }
}

// Spreads the pairs of the 8 lanes from `first_lane` over all 16: lane 2n gets x, and lane 2n + 1 gets y.
INLINE float interleave_lanes(float2 pair, int first_lane)
{
    uint lane = get_sub_group_local_id();
    float2 source = intel_sub_group_shuffle(pair, first_lane + lane / 2);
    return lane & 1 ? source.y : source.x;
}

// How a square's values are stored in memory. STORED_32 moves 32 bits unchanged.
enum { STORED_32, STORED_F16, STORED_BF16 };

INLINE int get_stored_size(int storage) { return storage == STORED_32 ? 4 : 2; }

// Loads a square, and widens 16-bit floats. Those are transposed in pairs, as dwords.
INLINE void load_converted(surface from, int storage, bool transposed, int x, int y, private square *out)
{
    if (storage == STORED_32) {
        load_square(from, transposed, x, y, out);
        return;
    }
    ushort halves[LANES];
    if (transposed) {
        uint pairs[8];
        intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(from, 4, y / 2, x), pairs);
        EACH(i, LANES) halves[i] = pairs[i / 2] >> 16 * (i % 2);
    } else {
        intel_sub_group_2d_block_read_16b_16r16x1c(AT(from, 2, x, y), halves);
    }
    if (storage == STORED_F16)
        EACH(i, LANES) out->row[i] = as_half(halves[i]);
    else
        EACH(i, LANES) out->row[i] = as_float((uint)halves[i] << 16);
}

// Stores a square. 16-bit floats are rounded to nearest even.
INLINE void store_converted(surface to, int storage, int x, int y, private square *tile)
{
    if (storage == STORED_32) {
        store_square(to, x, y, tile);
        return;
    }
    // One branch for all rows: with one for each store, IGC 2.40 leaves x unset on the f16 path.
    ushort halves[LANES];
    if (storage == STORED_F16)
        EACH(i, LANES) halves[i] = as_ushort((half)tile->row[i]);
    else
        EACH(i, LANES) halves[i] = intel_convert_bfloat16_as_ushort(tile->row[i]);
    EACH(part, 2) intel_sub_group_2d_block_write_16b_8r16x1c(AT(to, 2, x, y + 8 * part), halves + 8 * part);
}

// A work-group is a column of 8 sub-groups, each with 16 rows of its own.
#define SQUARE_GROUP_SIZE (LANES * 8)
#define SQUARES kernel __attribute__((reqd_work_group_size(LANES, 8, 1), intel_reqd_sub_group_size(LANES)))

INLINE int first_row(void) { return (get_group_id(1) * 8 + get_sub_group_id()) * LANES; }
