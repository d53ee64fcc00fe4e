// 2D block messages and DPAS in plain OpenCL C 1.2, for any little-endian device.
//
// This follows SPV_INTEL_2d_block_io and SPV_INTEL_subgroup_matrix_multiply_accumulate, and shares
// nothing with xesim's engine, so that each checks the other. Those texts deal values out to lanes
// and know no registers. Here the values lie in the order in which they are dealt, row after row.

typedef enum { XE_PLAIN, XE_TRANSFORM, XE_TRANSPOSE } xe_mode;

// The operands of a load or a store, but for its pointers.
typedef struct {
    int element_size, block_width, block_height, block_count;
    int memory_width, memory_height, memory_pitch;
    int x, y;
    int mode;
} xe_block;

static inline int xe_round_up(int n, int step) { return (n + step - 1) / step * step; }
static inline int xe_power_of_two(int n) { return 1 << (32 - clz(n - 1)); }

// How many rows the transform combines into one.
static inline int xe_combined(xe_block b) { return b.mode == XE_TRANSFORM ? 4 / b.element_size : 1; }

// The columns and rows of one block, once padded.
static inline int2 xe_padded(xe_block b)
{
    if (b.mode == XE_TRANSPOSE) return (int2)(b.block_width, xe_power_of_two(b.block_height));
    return (int2)(xe_power_of_two(b.block_width), xe_round_up(b.block_height, xe_combined(b)));
}

static inline int xe_block_bytes(xe_block b) { return xe_padded(b).x * xe_padded(b).y * b.element_size; }

// The offset from the base of byte `at` of block `n`, or -1 if it is padding or out of bounds.
static inline long xe_locate(xe_block b, int n, int at)
{
    int2 padded = xe_padded(b);
    int element = at / b.element_size, combined = xe_combined(b), value = element / combined;
    int column = b.mode == XE_TRANSPOSE ? value / padded.y : value % padded.x;
    int row = b.mode == XE_TRANSPOSE ? value % padded.y : value / padded.x * combined + element % combined;
    if (column >= b.block_width || row >= b.block_height) return -1;

    long across = ((long)b.x + n * b.block_width + column) * b.element_size, down = (long)b.y + row;
    if (across < 0 || across + b.element_size > b.memory_width) return -1;
    if (down < 0 || down >= b.memory_height) return -1;
    return down * b.memory_pitch + across + at % b.element_size;
}

static inline uchar xe_load(xe_block b, global const uchar *base, int n, int at)
{
    long offset = xe_locate(b, n, at);
    return offset < 0 ? 0 : base[offset];
}

static inline void xe_store(xe_block b, global uchar *base, int n, int at, uchar value)
{
    long offset = xe_locate(b, n, at);
    if (offset >= 0) base[offset] = value;
}

// A matrix element is one of these, of so many bits. A tf32 has 32, and the last 13 are not used.
typedef enum { XE_UNSIGNED, XE_SIGNED, XE_BF16, XE_F16, XE_TF32, XE_F32 } xe_kind;
typedef struct { int kind, bits; } xe_type;

// Element `index` of the dword that holds it: lower-numbered elements have the lower bits.
static inline uint xe_unpack(xe_type type, uint dword, int index)
{
    uint top = dword << (32 - type.bits - index * type.bits % 32);
    return type.kind == XE_SIGNED ? (uint)(as_int(top) >> (32 - type.bits)) : top >> (32 - type.bits);
}

static inline float xe_to_float(xe_type type, uint element)
{
    ushort narrow = element;
    switch (type.kind) {
    case XE_BF16: return as_float(element << 16);
    case XE_F16: return vload_half(0, (const half *)&narrow);
    case XE_TF32: return as_float(element >> 13 << 13);
    default: return as_float(element);
    }
}

// Rounds to nearest even.
static inline uint xe_from_float(xe_type type, float value)
{
    uint bits = as_uint(value);
    ushort narrow;
    switch (type.kind) {
    case XE_BF16: return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    case XE_F16: vstore_half_rte(value, 0, (half *)&narrow); return narrow;
    default: return bits;
    }
}

// One term of a product. An integer sum wraps. The text leaves a float sum's precision open: here
// it is the bits of an f32, rounded after each term.
static inline uint xe_accumulate(uint sum, xe_type a_type, uint a, xe_type b_type, uint b)
{
    if (a_type.kind <= XE_SIGNED) return sum + a * b;
    return as_uint(fma(xe_to_float(a_type, a), xe_to_float(b_type, b), as_float(sum)));
}
