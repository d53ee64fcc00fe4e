// chips: pvc bmg ptl
// options: -cl-std=CL3.0
//
// Program-scope variables and local arguments. Each kernel is correct until `fault` is set.

#include "common.h"

constant int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
constant int cubes[6] = {0, 1, 8, 27, 64, 125};
global int totals[4], limits[4];

KERNEL(into_the_next_table) { out[id] = squares[(uint)in[id] % (8 + fault)]; }

KERNEL(past_the_last_table) { out[id] = cubes[(uint)in[id] % (6 + fault)]; }

KERNEL(global_variable) {
  atomic_inc(totals + (uint)in[id] % (4 + fault));
  out[id] = limits[0] * 0;
}

// The address is that of `squares[i]`.
KERNEL(folded_offset) { out[id] = cubes[in[8 + id % 6] - 8]; }

KERNEL(selected_table) { out[id] = (in[id] % 2 ? squares : cubes)[in[id % 6]]; }

// One work-item shifts its index by `fault` in the argument `faulty`, late in a hot loop.
kernel __attribute__((intel_reqd_sub_group_size(16))) void local_arguments(
    global int *out, local int *a, local int *b, local int *c, int faulty, int fault) {
  local int own[GROUP];
  int sum = 0;
  ROLLED for (int k = 0; k < 8; k++) {
    int shift = k == 7 && group == groups - 1 ? fault : 0;
    own[item] = k;
    a[item + (faulty == 0 ? shift : 0)] = 10;
    b[item + (faulty == 1 ? shift : 0)] = 100;
    c[item + (faulty == 2 ? shift : 0)] = 1000;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += own[item ^ 32] + a[item ^ 32] + (item % 2 ? b : c)[item ^ 32] + b[k];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[id] = sum;
}
