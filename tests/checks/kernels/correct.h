// Correct kernels whose code handles undefined bytes, or reads more than the source does.

#include "common.h"

typedef struct {
  char tag;
  int value;
  short small;
} Padded;

KERNEL(struct_copy) {
  Padded own;
  own.tag = item;
  own.value = in[id];
  own.small = 1;
  ((global Padded *)work)[id] = own;
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[id] = ((global Padded *)work)[id ^ 63].value;
}

KERNEL(staged_struct) {
  local Padded shared[GROUP];
  shared[item].tag = item;
  shared[item].value = in[id];
  shared[item].small = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global Padded *)work)[id] = shared[item ^ 63];
  out[id] = ((global Padded *)work)[id].value;
}

KERNEL(three_floats) {
  local float3 shared[GROUP];
  shared[item] = (float3)(in[id], 1, 2);
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global float3 *)work)[id] = shared[item ^ 63] * 2;
  out[id] = ((global float3 *)work)[id].x / 2;
}

KERNEL(three_bytes) {
  global uchar *bytes = (global uchar *)work;
  vstore3((uchar3)(item, 1, 2), id, bytes);
  uchar3 own = vload3(id, bytes);
  out[id] = (id - item + own.x + own.y + own.z - 3) ^ 63;
}

__attribute__((noinline)) int element(int n, int *own) { return own[n]; }

__attribute__((noinline)) int sum(int n, int *own) { return n ? element(n, own) + *own : *own; }

KERNEL(stack_calls) {
  int own[4] = {in[id ^ 63]};
  out[id] = sum(item % 4, own);
}

KERNEL(divergent_sub_group) {
  int value;
  if (item % 3) value = sub_group_non_uniform_reduce_min(in[item] % 3);
  int picked = sub_group_shuffle(item % 3 ? value : 1, item % 16 ^ 1);
  out[id] = picked * (id ^ 63);
}

typedef struct {
  float3 position;
  int tag;
} Particle;

KERNEL(padded_values) {
  ((global float3 *)work)[2 * id] = (float3)(id ^ 63, 1, 2);
  barrier(CLK_GLOBAL_MEM_FENCE);
  Particle particle;
  particle.position = ((volatile global float3 *)work)[2 * id];
  particle.tag = id;
  ((global Particle *)work)[id] = particle;
  union {
    char byte;
    int word;
  } either;
  either.byte = item;
  work[8 * id + 5] = either.word;
  out[id] = particle.position.x;
}
