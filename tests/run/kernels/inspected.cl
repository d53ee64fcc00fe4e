// chips: pvc bmg ptl
// options: -cl-std=CL3.0
//
// Kernels whose counts and values follow from their source. Tests find lines by their comments.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define KERNEL __attribute__((intel_reqd_sub_group_size(16))) kernel void
#define ID get_global_id(0)

KERNEL strided(global const float* in, global float* out, int in_stride, int out_stride) {
  float value = in[ID * in_stride];  // strided load
  out[ID * out_stride] = value;      // strided store
}

KERNEL unaligned(global const ushort* in, global ushort* out, int offset) {
  out[ID] = in[ID + offset];
}

KERNEL banked(global float* data, int stride) {
  local float tile[4096];
  int lane = get_local_id(0);
  tile[lane * stride] = data[ID];  // banked store
  barrier(CLK_LOCAL_MEM_FENCE);
  data[ID] = tile[(lane ^ 1) * stride];  // banked load
}

KERNEL spilling(global float* data, int count) {
  float values[1024];
  for (int i = 0; i < count; i++)
    values[i] = data[ID] + i;  // private store
  data[ID] = values[(count - 1) & 1023];
}

KERNEL divergent(global int* counts, int active_count, int is_rare) {
  if (get_sub_group_local_id() < active_count)
    for (int i = 0; i < active_count; i++)
      atomic_add(counts + ID, i);  // divergent atomic
  if (is_rare)
    atomic_xchg(counts + 1, 7);  // rare line
}

// An 8 x 16 tile of C from the first 16 columns of A and rows of B. Each matrix is 32 elements wide.
KERNEL multiply(global ushort* a, global ushort* b, global float* c, int m, int k, int y) {
  short8 rows;
  int8 columns;
  intel_sub_group_2d_block_prefetch_16b_8r16x2c(b, 64, 32, 64, (int2)(0, 12));  // prefetch
  intel_sub_group_2d_block_read_16b_8r16x1c(a, 64, m, 64, (int2)(0, y), (private ushort*)&rows);  // load a
  intel_sub_group_2d_block_read_transform_16b_16r16x1c(b, 64, k, 64, (int2)(0, 0), (private uint*)&columns);
  float8 sums = intel_sub_group_bf16_bf16_matrix_mad_k16(rows, columns, (float8)0);  // dpas
  intel_sub_group_2d_block_write_32b_8r16x1c(c, 64, 8, 64, (int2)(0, 0), (private uint*)&sums);  // store c
}

// The second load is outside if the surface has no more than `y` rows.
KERNEL two_tiles(global uint* surface, global uint* out, int height, int y) {
  uint first[8], second[8];
  intel_sub_group_2d_block_read_32b_8r16x1c(surface, 64, height, 64, (int2)(0, 0), first);
  intel_sub_group_2d_block_read_32b_8r16x1c(surface, 64, height, 64, (int2)(0, y), second);
  out[ID] = first[0] + second[7];
}

KERNEL arithmetic(global const float* x, global const float* y, global float* out) {
  float left = x[ID];  // load x
  float right = y[ID];
  float difference = left - right;  // subtract
  out[ID] = difference * 2;         // store result
}

KERNEL narrowing(global const float* in, global half* out, int is_stored) {
  half narrow = (half)in[ID];  // narrow
  out[ID] = is_stored ? narrow : (half)(1 / (float)narrow);
}

// bf16 in and out, through integer instructions.
KERNEL shifted(global const ushort* in, global ushort* out, float scale) {
  float value = as_float((uint)in[ID] << 16) * scale;  // load bf16
  out[ID] = (as_uint(value) + 0x8000) >> 16;
}

// No NaN reaches memory, although the input has some and -1 has a NaN's bits.
KERNEL guarded(global const float* in, global float* out, global int* indices) {
  float value = in[ID];
  out[ID] = isnan(value) ? 0 : value;
  indices[ID] = isnan(value) ? -1 : 0x7fc00000;
}
