// chips: pvc bmg ptl
// options: -cl-std=CL3.0
//
// Each kernel is correct, and uses uninitialised data when `fault` is set.

#include "common.h"

// Only the even elements get a value.
#define HALF_WRITTEN                   \
  local int shared[2 * GROUP];         \
  shared[2 * item] = in[item] % 8;     \
  barrier(CLK_LOCAL_MEM_FENCE);        \
  int value = shared[2 * (item ^ 1) + fault]

KERNEL(stored) {
  HALF_WRITTEN;
  out[id] = convert_int(value * 2.0f);
}

KERNEL(address) {
  HALF_WRITTEN;
  out[id] = in[value & 7];
}

KERNEL(branch) {
  HALF_WRITTEN;
  if (value < 4) atomic_inc(out + id);
}

KERNEL(atomic_operand) {
  HALF_WRITTEN;
  atomic_add(out + id, value);
}

KERNEL(descriptor) {
  HALF_WRITTEN;
  uint rows[8];
  int y = sub_group_broadcast(value, 0) & 7;
  intel_sub_group_2d_block_read_32b_8r16x1c((global void *)in, 64, 16, 64, (int2)(0, y), rows);
  out[id] = rows[0];
}

KERNEL(block_store) {
  HALF_WRITTEN;
  uint row = value;
  intel_sub_group_2d_block_write_32b_1r16x1c(out, 64, 4 * groups, 64, (int2)(0, id / 16), &row);
}

KERNEL(matrix_product) {
  HALF_WRITTEN;
  out[id] = intel_sub_group_u8_u8_matrix_mad_k32((ushort)1, (uint8)value, 0);
}

KERNEL(local_atomic) {
  local int count;
  if (item == fault * GROUP) count = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&count);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = count;
}

KERNEL(masked_bits) {
  local ushort halves[2 * GROUP];
  halves[2 * item] = in[item];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = ((local uint *)halves)[item ^ 1] & (0xffff + fault);
}

KERNEL(private_array) {
  int own[300];
  ROLLED for (int i = fault; i < 300; i++) own[i] = in[id] + i;
  out[id] = own[in[item]];
}

KERNEL(array_in_registers) {
  int own[8];
  ROLLED for (int i = 0; i < 8 - fault; i++) own[i] = in[id] + i;
  out[id] = own[in[item] & 7];
}

// The odd columns are padding, and only the fault reads the maximum of one.
KERNEL(padded_maximum) {
  local int shared[GROUP], maxima[16];
  if (item % 2 == 0) shared[item] = in[item];
  if (item < 16) maxima[item] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_max(maxima + item % 16, shared[item ^ 16]);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = maxima[2 * (item % 8) + fault];
}

// One work-item copies a structure, so its messages are blocks.
KERNEL(uniform_structure) {
  typedef struct {
    char first;
    int second;
    char third;
  } Padded;
  local Padded shared[2];
  if (item == 0) shared[0].first = shared[0].second = shared[0].third = in[1];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == 1) ((global Padded *)work)[group] = shared[fault];
  out[id] = 1;
}
