// chips: bmg pvc

// Each kernel sends one message for each sub-group. Group g has a surface `width - g * step` wide.
#define KERNEL(name) __attribute__((intel_reqd_sub_group_size(16))) \
  kernel void name(global uint* base, global uint* out, int width, int height, int pitch, int step)
#define SURFACE base, width - get_group_id(0) * step, height, pitch, (int2)(0, 0)

KERNEL(load) {
  uint rows[8];
  intel_sub_group_2d_block_read_32b_8r16x1c(SURFACE, rows);
  out[get_global_id(0)] = rows[7];
}

KERNEL(transpose) {
  uint columns[8];
  intel_sub_group_2d_block_read_transpose_32b_16r8x1c(SURFACE, columns);
  out[get_global_id(0)] = columns[7];
}

KERNEL(store) {
  uint rows[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  intel_sub_group_2d_block_write_32b_8r16x1c(SURFACE, rows);
}

KERNEL(prefetch_rows) { intel_sub_group_2d_block_prefetch_32b_8r16x1c(SURFACE); }
