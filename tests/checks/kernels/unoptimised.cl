// chips: pvc bmg ptl
// options: -cl-std=CL3.0 -cl-opt-disable

#include "correct.h"
#include "waits.h"

KERNEL(unset_variable) {
  int value;
  if (item != 9 * fault - 1) value = in[id];
  out[id] = value;
}
