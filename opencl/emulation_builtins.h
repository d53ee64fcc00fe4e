// The builtins of cl_intel_subgroup_2d_block_io, and those of the matrix extensions that sum in 32
// bits from factors of 8 bits or more, for a device that lacks them but has sub-groups of 16.
// Include emulation.h first.
//
// Lanes take values in turn, as Intel's compiler deals them. For the one builtin whose transposed
// rows are longer than a sub-group, SPV_INTEL_2d_block_io would give each lane neighbours instead.

#if defined(cl_intel_subgroups) || defined(cl_khr_subgroups) || defined(__opencl_c_subgroups)

// Kernels unroll their calls, and a copy of these loops for each would take minutes to compile.
#define XE_CALLED static __attribute__((noinline, unused))
#define XE_ROLLED __attribute__((opencl_unroll_hint(1)))

#ifndef cl_intel_subgroup_2d_block_io

#define XE_SURFACE global const void *base, int width, int height, int pitch, int2 at
#define XE_BLOCK(mode, bits, rows, columns, count) \
    (xe_block){bits / 8, columns, rows, count, width, height, pitch, at.x, at.y, mode}

// Moves a lane's values of `size` bytes, block after block.
XE_CALLED void xe_deal(xe_block b, global uchar *base, private uchar *data, int size, int lane, int stores)
{
    for (int n = 0; n < b.block_count; n++)
        for (int first = 0; first < xe_block_bytes(b); first += 16 * size)
            for (int byte = 0; byte < size; byte++, data++) {
                int at = first + lane * size + byte;
                if (stores) xe_store(b, base, n, at, *data); else *data = xe_load(b, base, n, at);
            }
}

#define XE_MOVE(verb, mode, stores, type, bits, rows, columns, count)                               \
    static inline void intel_sub_group_2d_block_##verb##_##bits##b_##rows##r##columns##x##count##c( \
        XE_SURFACE, private type *data)                                                             \
    {                                                                                               \
        xe_deal(XE_BLOCK(mode, bits, rows, columns, count), (global uchar *)base,                   \
                (private uchar *)data, sizeof(type), get_sub_group_local_id(), stores);             \
    }
#define XE_PREFETCH(bits, rows, columns, count) \
    static inline void intel_sub_group_2d_block_prefetch_##bits##b_##rows##r##columns##x##count##c(XE_SURFACE) {}
#define XE_READ(rows, type, bits, columns, count) \
    XE_MOVE(read, XE_PLAIN, false, type, bits, rows, columns, count) XE_PREFETCH(bits, rows, columns, count)
#define XE_WRITE(rows, type, bits, columns, count) XE_MOVE(write, XE_PLAIN, true, type, bits, rows, columns, count)
#define XE_PACK(bits, rows, count) XE_MOVE(read_transform, XE_TRANSFORM, false, uint, bits, rows, 16, count)
#define XE_TO_8(F, a, b, c, d) F(1, a, b, c, d) F(2, a, b, c, d) F(4, a, b, c, d) F(8, a, b, c, d)
#define XE_TO_32(F, a, b, c, d) XE_TO_8(F, a, b, c, d) F(16, a, b, c, d) F(32, a, b, c, d)

XE_TO_32(XE_READ, ushort, 8, 32, 1) XE_TO_32(XE_READ, ushort, 8, 32, 2)
XE_READ(8, uchar, 8, 16, 4) XE_READ(16, uchar, 8, 16, 4) XE_READ(32, uchar, 8, 16, 4)
XE_TO_32(XE_READ, ushort, 16, 16, 1) XE_TO_32(XE_READ, ushort, 16, 16, 2)
XE_TO_32(XE_READ, uint, 32, 8, 1) XE_TO_32(XE_READ, uint, 32, 8, 2) XE_TO_32(XE_READ, uint, 32, 16, 1)
XE_PREFETCH(8, 32, 16, 1) XE_PREFETCH(8, 32, 16, 2)
XE_PACK(8, 32, 1) XE_PACK(8, 32, 2) XE_PACK(8, 32, 4)
XE_PACK(16, 16, 1) XE_PACK(16, 16, 2) XE_PACK(16, 32, 1) XE_PACK(16, 32, 2)
XE_MOVE(read_transpose, XE_TRANSPOSE, false, uint, 32, 16, 8, 1)
XE_MOVE(read_transpose, XE_TRANSPOSE, false, uint, 32, 32, 8, 1)
XE_TO_8(XE_WRITE, uchar, 8, 16, 1) XE_TO_8(XE_WRITE, ushort, 8, 32, 1)
XE_TO_8(XE_WRITE, ushort, 16, 16, 1) XE_TO_8(XE_WRITE, uint, 32, 16, 1)

#endif
#ifndef cl_intel_subgroup_matrix_multiply_accumulate

// Adds to one column of C. A has the values of all the lanes in turn, which is row after row.
XE_CALLED void xe_mad(xe_type a_type, private const uint *a, xe_type b_type, private const uint *b,
                      private uint *c, int rows)
{
    int depth = 256 / a_type.bits;
    for (int row = 0; row < rows; row++)
        for (int k = 0; k < depth; k++) {
            uint left = xe_unpack(a_type, a[8 * row + k * 8 / depth], k);
            c[row] = xe_accumulate(c[row], a_type, left, b_type, xe_unpack(b_type, b[k * 8 / depth], k));
        }
}

// `Unit` is a component of A.
#define XE_MAD(name, a_kind, b_kind, bits, Unit, A, B, C)                                           \
    static inline __attribute__((overloadable)) C intel_sub_group_##name(A a, B b, C c)             \
    {                                                                                               \
        union { A whole; Unit units[8]; } own = {a};                                                \
        union { Unit units[128]; uint words[64]; } left;                                            \
        union { B whole; uint words[8]; } right = {b};                                              \
        union { C whole; uint words[8]; } sum = {c};                                                \
        XE_ROLLED for (uint i = 0; i < 16 * sizeof(A) / sizeof(Unit); i++)                          \
            left.units[i] = sub_group_broadcast((uint)own.units[i / 16], i % 16);                   \
        xe_mad((xe_type){a_kind, bits}, left.words, (xe_type){b_kind, bits}, right.words,           \
               sum.words, sizeof(C) / 4);                                                           \
        return sum.whole;                                                                           \
    }
#define XE_MADS(name, a_kind, b_kind, bits, A, B, C)            \
    XE_MAD(name, a_kind, b_kind, bits, ushort, A, B, C)         \
    XE_MAD(name, a_kind, b_kind, bits, ushort, A##2, B, C##2)   \
    XE_MAD(name, a_kind, b_kind, bits, ushort, A##4, B, C##4)   \
    XE_MAD(name, a_kind, b_kind, bits, ushort, A##8, B, C##8)
#define XE_MAD_TF32(A, C) XE_MAD(tf32_tf32_matrix_mad_k8, XE_TF32, XE_TF32, 32, uint, A, float8, C)

XE_MADS(i8_i8_matrix_mad_k32, XE_SIGNED, XE_SIGNED, 8, short, int8, int)
XE_MADS(i8_u8_matrix_mad_k32, XE_SIGNED, XE_UNSIGNED, 8, short, uint8, int)
XE_MADS(u8_i8_matrix_mad_k32, XE_UNSIGNED, XE_SIGNED, 8, ushort, int8, int)
XE_MADS(u8_u8_matrix_mad_k32, XE_UNSIGNED, XE_UNSIGNED, 8, ushort, uint8, int)
XE_MADS(bf16_bf16_matrix_mad_k16, XE_BF16, XE_BF16, 16, short, int8, float)
XE_MADS(f16_f16_matrix_mad_k16, XE_F16, XE_F16, 16, short, int8, float)
XE_MAD_TF32(float, float) XE_MAD_TF32(float, float2) XE_MAD_TF32(float2, float4) XE_MAD_TF32(float4, float8)

#endif
#endif
