// chips: pvc bmg ptl
// options: -cl-std=CL3.0
//
// Each kernel is correct, and has one race when `fault` is set.

#include "common.h"

KERNEL(local_barrier) {
  local int shared[GROUP];
  shared[item] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  shared[item] = in[id];
  if (!fault) barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = shared[GROUP - 1 - item];
}

KERNEL(reused_tile) {
  local int tile[GROUP];
  int sum = 0;
  ROLLED for (int k = 0; k < 3; k++) {
    tile[item] = in[id] + k;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += tile[GROUP - 1 - item];
    if (!fault) barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[id] = sum;
}

KERNEL(global_fence) {
  work[id] = in[id];
  if (!fault) mem_fence(CLK_GLOBAL_MEM_FENCE);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = work[id ^ (GROUP - 1)];
}

KERNEL(local_fence) {
  local int shared[GROUP];
  if (fault) {
    shared[item] = item;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[id] = shared[item ^ 32];
  } else {
    shared[item] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = shared[GROUP - 1 - item];
  }
}

KERNEL(across_groups) {
  work[id] = in[id];
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[id] = work[id ^ (fault ? GROUP : GROUP - 1)];
}

// Neighbouring bytes belong to different work-groups.
KERNEL(bytes) {
  ((global uchar *)work)[item * groups + (fault && id == 70 ? 0 : group)] = group;
}

KERNEL(same_value) {
  local int any;
  if (item == 0) any = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (in[id] % 2) any = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = any;
  work[0] = fault ? group : 7;
}

KERNEL(lanes) { out[id / 2] = in[id] >> !fault; }

KERNEL(histogram) {
  local int bins[GROUP];
  bins[item] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&bins[in[id] * 5 % GROUP]);
  if (!fault) barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&out[item], bins[item]);
}

KERNEL(split_barrier) {
  local int shared[GROUP];
  shared[item] = fault ? 0 : in[id];
  intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
  if (fault) shared[item] = in[id];
  intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
  out[id] = shared[GROUP - 1 - item];
}

KERNEL(last_group_sums) {
  local int is_last;
  work[id] = in[id];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == 0) {
    if (!fault) RELEASE;
    is_last = atomic_inc(flags) == groups - 1;
    ACQUIRE;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!is_last) return;
  int sum = 0;
  ROLLED for (int other = 0; other < groups; other++) sum += work[other * GROUP + item];
  out[item] = sum;
  if (item == 0 && !fault) flags[0] = 0;
}

KERNEL(lock) {
  if (get_sub_group_local_id() != 0) return;
  while (atomic_cmpxchg(flags + (fault ? group : 0), 0, 1) != 0) {}
  ACQUIRE;
  out[0] += 1;
  RELEASE;
  atomic_xchg(flags + (fault ? group : 0), 0);
}

// Each group adds its part to that of the next, which has started later.
KERNEL(stream_k) {
  int sum = in[id];
  if (group + 1 < groups) {
    if (item == 0) while (atomic_or(flags + group + 1, 0) == 0) {}
    work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
    sum += work[id + GROUP];
  }
  if (!fault) work[id] = sum;
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
  if (item == 0) atomic_xchg(flags + group, 1);
  if (fault) work[id] = sum;
  out[id] = sum;
}

// The plain load is only the first guess of a loop that compares and exchanges.
KERNEL(first_guess) {
  int seen = out[item], expected;
  do {
    expected = seen;
    seen = atomic_cmpxchg(out + item, expected, expected + in[id]);
  } while (seen != expected);
  if (fault) work[id] = out[item ^ 32];
}

// The compiler makes one load of all four, and nothing uses the third.
KERNEL(widened_load) {
  global int *four = work + 4 * id;
  out[id] = four[0] + four[1] + four[3];
  work[4 * (id ^ GROUP) + 2 + fault] = 1;
}

// The tiles of two sub-groups overlap, where they hold the same values.
KERNEL(overlapping_tiles) {
  uint rows[8], y = 4 * (id / 16);
  for (int row = 0; row < 8; row++) rows[row] = fault ? row : y + row;
  intel_sub_group_2d_block_write_32b_8r16x1c(out, 64, 4 * groups, 64, (int2)(0, y), rows);
}

KERNEL(tile_in_place) {
  uint rows[8], y = 8 * (id / 16);
  intel_sub_group_2d_block_read_32b_8r16x1c(work, 64, 32 * groups, 64, (int2)(0, y + fault), rows);
  intel_sub_group_2d_block_write_32b_8r16x1c(work, 64, 32 * groups, 64, (int2)(0, y), rows);
}

// Every thread reads a table, and then one of them writes it.
KERNEL(many_readers) {
  out[id] = work[item % 16];
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (id == get_global_size(0) / 2) work[fault ? 15 : 16] = 1;
}

// Lanes past the end of a row of 12 load from the next row, and only the fault stores their values.
KERNEL(dead_lanes) {
  global int *row = work + 12 * (id / 16);
  int lane = get_sub_group_local_id(), value = intel_sub_group_block_read((global uint *)row);
  value = 3 * value + intel_sub_group_shuffle(value, (lane ^ 1) + 4 * fault) + 1;
  if (lane < 12) row[lane] = value;
  if (lane < 12) out[id] = value;
}

// The same for a 2D load, whose last row is another sub-group's and passes through local memory.
KERNEL(dead_rows) {
  local uint staged[GROUP][8];
  uint rows[8], y = 7 * (id / 16), one = 1;
  intel_sub_group_2d_block_read_32b_8r16x1c(work, 64, 32 * groups, 64, (int2)(0, y), rows);
  intel_sub_group_2d_block_write_32b_1r16x1c(work, 64, 32 * groups, 64, (int2)(0, y), &one);
  for (int row = 0; row < 8; row++) staged[item][row] = rows[row];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = staged[item ^ 16][6 + fault];
}

KERNEL(narrow_fence) {
  local int is_last;
  work[id] = in[id];
  if (!fault) RELEASE;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (item == 0) is_last = atomic_inc(flags) == groups - 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!is_last) return;
  ACQUIRE;
  int sum = 0;
  ROLLED for (int other = 0; other < groups; other++) sum += work[other * GROUP + item];
  out[item] = sum;
}

// The address is uniform, so the compiler makes one load and one store for the sub-group.
KERNEL(uniform_counter) {
  if (item < 1 + 2 * fault) out[group]++;
}

KERNEL(uniform_sum) {
  if (item < 1 + 2 * fault) out[group] += in[id];
}

KERNEL(lane_counters) { out[in[id] >> fault] += 2; }

// Lanes that set the same bit lose nothing, and neither do those that add zero.
KERNEL(idempotent_updates) {
  out[in[id] / 2] |= 1;
  work[in[id] / 2] += fault;
}
