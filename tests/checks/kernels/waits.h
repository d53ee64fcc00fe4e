#include "common.h"

#define ANSWER atomic_xchg(flags, !fault)

KERNEL(spin) {
  if (group == groups - 1) ANSWER;
  while (atomic_or(flags, 0) == 0) {}
  out[id] = 1;
}
