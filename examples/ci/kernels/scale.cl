kernel void scale(global float* x, float factor, int count) {
  int i = get_global_id(0);
  if (i <= count)  // The fault that this example finds: it must be `i < count`.
    x[i] *= factor;
}
