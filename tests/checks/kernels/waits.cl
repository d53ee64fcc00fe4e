// chips: pvc bmg ptl
// options: -cl-std=CL3.0
//
// Each kernel waits for another work-group, which never answers when `fault` is set.

#include "waits.h"

KERNEL(counting_spin) {
  if (group == groups - 1) ANSWER;
  int spins = 0;
  while (atomic_or(flags, 0) == 0) spins++;
  out[id] = spins >= 0;
}

KERNEL(spin_at_a_barrier) {
  local int seen;
  if (group == groups - 1) ANSWER;
  int done;
  do {
    if (item == 0) seen = atomic_or(flags, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    done = seen;
    barrier(CLK_LOCAL_MEM_FENCE);
  } while (!done);
  out[id] = 1;
}

KERNEL(volatile_flag) {
  volatile global int *flag = flags;
  if (id == get_global_size(0) - 1) {
    work[0] = 1;
    RELEASE;
    *flag = !fault;
  }
  while (*flag == 0) {}
  ACQUIRE;
  out[id] = work[0];
}

KERNEL(within_a_group) {
  local int flag;
  if (item == 0) flag = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == GROUP - 1) atomic_xchg(&flag, !fault);
  while (atomic_or(&flag, 0) == 0) {}
  out[id] = 1;
}

KERNEL(grid_barrier) {
  work[id] = in[id];
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
  if (item == 0) {
    atomic_inc(flags);
    while (atomic_or(flags, 0) < groups + fault) {}
  }
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
  out[id] = work[get_global_size(0) - 1 - id];
}

void global_barrier(void);

KERNEL(intels_grid_barrier) {
  work[id] = in[id];
  global_barrier();
  int other = work[get_global_size(0) - 1 - id];
  global_barrier();
  work[id] = 0;
  out[id] = other;
}
