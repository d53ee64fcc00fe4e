// chips: bmg
// options: -cl-std=CL3.0

// Each group waits for the next to raise its flag, so they finish last first.
__attribute__((intel_reqd_sub_group_size(16)))
kernel void waits(global uint* surface, global atomic_int* flags, int rounds) {
  int group = get_group_id(0), y = 8 * (2 * group + get_sub_group_id());
  uint rows[8];
  for (int round = 0; round < rounds; round++) {
    intel_sub_group_2d_block_read_32b_8r16x1c(surface, 64, 1024, 64, (int2)(0, y), rows);
    for (int i = 0; i < 8; i++) rows[i]++;
    intel_sub_group_2d_block_write_32b_8r16x1c(surface, 64, 1024, 64, (int2)(0, y), rows);
    while (!atomic_load(flags + group + 1)) {}
  }
  atomic_store(flags + group, 1);
}
