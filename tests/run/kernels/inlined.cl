// chips: bmg
#include "include/library.h"

static inline void own_store(global int* to) {
  library_store(to + 1, 7);
}

kernel void inlined(global int* out) { own_store(out); }
