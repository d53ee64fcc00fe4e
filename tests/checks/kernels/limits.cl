// chips: bmg

#include "common.h"

KERNEL(endless_barriers) {
  volatile global int *counter = work + id;
  ROLLED for (uint i = 0; i != 100 + fault; i += 2) {
    *counter = i;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

// A core holds two groups with 64 KiB of local memory.
KERNEL(large_grid_barrier) {
  local int table[16384];
  table[item * 256] = group;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == 0) {
    atomic_inc(flags);
    while (atomic_or(flags, 0) < groups) {}
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = table[(GROUP - 1 - item) * 256];
}
