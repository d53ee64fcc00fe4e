// chips: bmg

#ifndef SCALE
#define SCALE 1
#endif

// Gathers through a page table. Tests find lines by their comments.
kernel void gather(global const int* table, global const int* pool, global int* out, int spins) {
  int value = pool[table[get_global_id(0)]] * min(SCALE, 5);
  for (int spin = 0; spin < spins; spin++)
    atomic_inc(out);  // spin
  out[get_global_id(0)] = value;
}
