// chips: pvc bmg ptl
// options: -cl-std=CL3.0
//
// Each kernel is correct, and has one fault that needs no option to find when `fault` is set.

#include "common.h"

#define items (groups * GROUP)

KERNEL(load_past_the_end) { out[id] = in[id + fault]; }

KERNEL(load_before_the_start) { out[id] = in[id - fault]; }

KERNEL(store_one_byte_past) { ((global char *)out)[4 * id + 3 + fault] = 1; }

KERNEL(atomic_past_the_end) { atomic_inc(out + id + fault); }

KERNEL(null_pointer) { out[id] = *(global int *)((ulong)(in + id) * (1 - fault)); }

KERNEL(block_past_the_end) {
  out[id] = intel_sub_group_block_read((global uint *)in + id / 16 * 16 + 4 * fault);
}

KERNEL(past_local_memory) {
  local int shared[GROUP];
  shared[item + fault] = in[id];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = shared[item | 1];
}

KERNEL(past_private_memory) {
  volatile int own[300];
  ROLLED for (int i = 0; i < 300; i++) own[i] = in[id] + i;
  out[id] = own[fault ? 100000000 : in[item]];
}

void __builtin_IB_lsc_prefetch_global_uint(const global uint *, int, int);

KERNEL(prefetch_past_the_end) {
  __builtin_IB_lsc_prefetch_global_uint((global uint *)in + id + 16 * fault, 0, 4);
  out[id] = in[id];
}

KERNEL(misaligned_atomic) { atomic_inc((global int *)((global char *)(work + id) + 2 * fault)); }

KERNEL(misaligned_vector) {
  int4 four = *(global int4 *)((global char *)(work + 4 * id) + fault);
  out[id] = four.x + four.y + four.z + four.w;
}

// `flags` has an odd number of ints here, so a pair reaches four bytes past it.
#define OVER_READ                                            \
  int2 pair = ((global int2 *)flags)[groups / 2];            \
  int value = (pair.x & (fault - 1)) | (pair.y & -fault)

KERNEL(over_read_stored) {
  OVER_READ;
  out[id] = value;
}

KERNEL(over_read_address) {
  OVER_READ;
  out[id] = in[value & 15];
}

KERNEL(over_read_branch) {
  OVER_READ;
  if (value == 0) atomic_inc(out + id);
}

KERNEL(over_read_staged) {
  local int shared[GROUP];
  shared[item] = ((global int2 *)flags)[groups / 2][item % 2];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = shared[(GROUP - 1 - item) / 2 * 2 + fault];
}

KERNEL(partial_sub_group) {
  uint rows[8];
  if (get_sub_group_local_id() < 16 - 3 * fault) {
    intel_sub_group_2d_block_read_32b_8r16x1c((global void *)in, 64, 16, 64, (int2)(0, 0), rows);
    out[id] = rows[1];
  }
}

KERNEL(skipped_barrier) {
  if (fault && item >= 48) return;
  out[id] = 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  work[id] = 1;
}

KERNEL(endless_stores) {
  ROLLED for (uint i = 0; i != 100 + fault; i += 2) atomic_inc(out + id);
}

// `xesim run` puts each buffer this many ints after the one before.
#define BUFFER_PITCH (((2L << 36) + 0x110000) / 4)

KERNEL(load_in_the_next_buffer) { out[id] = in[id + fault * BUFFER_PITCH]; }

KERNEL(store_in_the_next_buffer) {
  global int *cursor = out + id;
  ROLLED for (int i = 0; i <= fault; i++, cursor += BUFFER_PITCH) *cursor = 1;
}

KERNEL(block_in_the_next_buffer) {
  uint row;
  intel_sub_group_2d_block_read_32b_1r16x1c((global int *)in + fault * BUFFER_PITCH, 64, 4 * groups,
                                            64, (int2)(0, id / 16), &row);
  out[id] = row;
}

KERNEL(divergent_barrier) {
  if (item % 2 >= fault) barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = 1;
}

// The two barriers differ in their fences, so that the compiler cannot merge them.
KERNEL(different_barriers) {
  if (item < 32 * fault) {
    work[id] = 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    work[id] += in[id];
  } else {
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[id] = 1;
}

KERNEL(partial_block_load) {
  if (get_sub_group_local_id() < 16 - fault)
    out[id] = intel_sub_group_block_read((global const uint *)in + id / 16 * 16);
}

KERNEL(partial_block_store) {
  if (get_sub_group_local_id() < 16 - fault)
    intel_sub_group_block_write((global uint *)out + id / 16 * 16, in[id]);
}
