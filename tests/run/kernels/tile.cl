// chips: bmg

__attribute__((intel_reqd_sub_group_size(16)))
kernel void tile(global uint* surface, global uint* out, int pitch) {
  uint rows[8];
  intel_sub_group_2d_block_read_32b_8r16x1c(surface, 64, 8, pitch, (int2)(0, 0), rows);
  out[get_global_id(0)] = rows[7];
}
