// chips: pvc bmg ptl
// options: -cl-std=CL3.0

#include "correct.h"

KERNEL(collectives) {
  int before = work_group_scan_exclusive_add(1), all = work_group_reduce_add(1);
  out[id] = work_group_broadcast(in[id], 0) + all - 1 - before * work_group_any(item == 5);
}

KERNEL(async_copy) {
  local int shared[GROUP];
  event_t copied = async_work_group_copy(shared, in + id - item, GROUP, 0);
  wait_group_events(1, &copied);
  out[id] = shared[item ^ 63];
}

KERNEL(prints) {
  if (item % 16 == 0) printf("%d %c %s %f\n", id, 'a', "text", 1.0f);
  out[id] = id ^ 63;
}

KERNEL(arithmetic) {
  long wide = (long)in[id ^ 63] * (1000003 + item) / (1000003 + item);
  out[id] = round(sqrt((double)wide * wide) / exp(sin((float)fault)));
}

KERNEL(spills) {
  int live[140];
  _Pragma("unroll") for (int i = 0; i < 140; i++) live[i] = ((volatile global int *)in)[i];
  _Pragma("unroll") for (int i = 0; i < 140; i++) live[i] *= ((volatile global int *)work)[id];
  out[id] = id ^ 63;
  ROLLED for (int round = 0; round < item % 3; round++) {
    _Pragma("unroll") for (int i = 0; i < 140; i++) live[i] ^= live[(i + 1) % 140];
    if (item % 2) atomic_add(out + id, live[0]);
  }
}

KERNEL(selected_pointers) {
  work[id] = id ^ 63;
  global const int *source = in + (id ^ 63);
  if (item % 3) source = work + id + atomic_or(flags, 0);
  out[id] = *source;
}

KERNEL(swapped_pointers) {
  global int *from = out + id, *to = work + id;
  *from = (id ^ 63) - 4;
  ROLLED for (int i = fault; i < 4; i++) {
    *to = *from + 1;
    global int *next = from;
    from = to;
    to = next;
  }
}

KERNEL(pointer_difference) {
  volatile global long *stored = (global long *)work + id;
  *stored = (long)(out + id);
  *(global int *)((long)(out + id) + (*stored - (long)(out + id))) = 0;
  *(global int *)*stored += *(global int *)((long)in + ((long)out - (long)in) + 4 * id) + (id ^ 63);
}
