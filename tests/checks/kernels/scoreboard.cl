// chips: pvc bmg ptl
// options: -cl-std=CL3.0

#include "common.h"

// A conversion that rounds up needs another mode in cr0. IGC 2.40 sets it without a wait for the
// dpas of the loop before it.
KERNEL(rounding_after_dpas) {
  global int8 *sums = (global int8 *)work;
  int8 sum = sums[id];
  int step = 0;
  ROLLED do {
    sum = intel_sub_group_u8_u8_matrix_mad_k32((ushort8)in[step], (uint8)0, sum);
  } while (++step < groups);
  if (fault) out[id] = as_int(convert_float_rtp(fault));
  sums[id] = sum;
}

// Every instruction of the kernels below runs, so each of their waits can be tested by deletion.

KERNEL(pipes) {
  float angle = in[id] * 0.5f;
  double square = (double)native_cos(angle * fault) * in[id ^ 1];
  out[id] = (int)(square * square) + (int)native_exp2((float)fault);
}

KERNEL(messages) {
  local int shared[GROUP];
  shared[item] = in[id];
  barrier(CLK_LOCAL_MEM_FENCE);
  int sum = 0;
  ROLLED for (int step = 0; step < groups; step++) {
    work[id + step * groups * GROUP] = sum;
    sum += shared[item ^ step];
  }
  out[id] = sum;
}

KERNEL(products) {
  int8 sum = id;
  ROLLED for (int step = 0; step < groups; step++) {
    uint8 b = vload8(id, (global uint *)work + fault * step);
    sum = intel_sub_group_u8_u8_matrix_mad_k32((ushort8)in[step], b, sum);
    sum = intel_sub_group_u8_u8_matrix_mad_k32((ushort8)step, b, sum);
  }
  out[id] = sum.s0 + sum.s7;
}
