// Times a descriptor check through the shared library, as main.rs does in Rust.

#include <stdio.h>
#include <time.h>
#include <xesim.h>

enum { COUNT = 4096, PASSES = 20000 };
static xesim_descriptor descriptors[COUNT];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// Prints the best pass, and returns whether any verdict was not the expected one.
static int measure(const char *name, int pitch, const xesim_memory *memory, xesim_status expected) {
  for (int i = 0; i < COUNT; i++) {
    descriptors[i] = (xesim_descriptor){
        .base = 0x10000000, .width_bytes = 256, .height = 64, .pitch_bytes = pitch,
        .x = i % 8 * 16, .y = i % 33, .block_width = 16, .block_height = 32, .array_len = 1,
        .message.elem_bytes = 2};
  }
  double best = 1e18;
  int wrong = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    double start = now();
    for (int i = 0; i < COUNT; i++) {
      wrong |= xesim_check(&descriptors[i], XESIM_BMG, memory, NULL) != expected;
    }
    double each = (now() - start) / COUNT;
    if (each < best) best = each;
  }
  printf("%6.1f ns  %s\n", best, name);
  return wrong;
}

int main(void) {
  const xesim_memory memory = {.address = 0x10000000, .size = 64 * 320};
  int wrong = measure("C check", 320, NULL, XESIM_OK);
  wrong |= measure("C check, with the allocation", 320, &memory, XESIM_OK);
  wrong |= measure("C check, illegal pitch", 264, NULL, XESIM_FAULTY);
  return wrong;
}
