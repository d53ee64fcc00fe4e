// What every generated program shares. The host defines LANES, RECORD_BYTES and TABLE_BYTES.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#pragma OPENCL FP_CONTRACT OFF

#ifndef SUB_GROUPS
#define SUB_GROUPS __attribute__((intel_reqd_sub_group_size(LANES)))
#endif
#define KERNEL(name) kernel SUB_GROUPS void name(global const uchar *in, global uchar *out, uint three)

// The input has a table of values for each type.
enum { of_char, of_uchar, of_short, of_ushort, of_int, of_uint, of_long, of_ulong, of_half, of_float, of_double };
#define IN(type) ((global const type *)(in + of_##type * TABLE_BYTES))

// The output has a record that all work-items share, and then one for each.
#define SHARED(type, byte) ((global type *)(out + (byte)))
#define OUT(type, byte) ((global type *)(out + (id + 1) * RECORD_BYTES + (byte)))

// A float's bits, with one pattern for all NaNs: OpenCL does not say which NaN a result is.
#define BITS(type, x) (isnan(x) ? (type)(-1) : as_##type(x))

// Any float, brought between 1.25 and 1.5.
#define TAME(x) as_float(0x3fa00000 | BITS(uint, x) >> 11)

#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define UNROLLED(i, count) __attribute__((opencl_unroll_hint)) for (int i = 0; i < (count); i++)
#define SUBROUTINE __attribute__((noinline))
#define STACK_CALL __attribute__((noinline, annotate("igc-force-stackcall")))

constant short primes[16] = {2, -3, 5, -7, 11, -13, 17, -19, 251, -257, 509, -1021, 4093, -8191, 16381, -32749};
