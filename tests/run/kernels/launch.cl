// chips: pvc bmg ptl
// options: -cl-std=CL3.0
// Kernels that show what the driver gave them.

kernel void axpy(global const float* x, global float* y, float a, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] += a * x[i];
}

#define DESCRIBE(out)                                     \
  for (int axis = 0; axis < 3; axis++) {                  \
    global uint* at = out + 24 * get_global_linear_id() + 8 * axis; \
    at[0] = get_global_id(axis);                          \
    at[1] = get_local_id(axis);                           \
    at[2] = get_group_id(axis);                           \
    at[3] = get_local_size(axis);                         \
    at[4] = get_enqueued_local_size(axis);                \
    at[5] = get_num_groups(axis);                         \
    at[6] = get_global_size(axis);                        \
    at[7] = get_work_dim();                               \
  }

kernel void ids(global uint* out) { DESCRIBE(out) }

// Recursion forces a stack call, whose callee reads the implicit-argument structure.
__attribute__((noinline)) void describe(global uint* out, int depth) {
  if (depth > 0) describe(out, depth - 1);
  DESCRIBE(out)
}

kernel void ids_in_call(global uint* out) { describe(out, get_work_dim()); }

typedef struct {
  char tag;
  ulong data;  // An address.
  int count;
} Slice;

kernel void values(global long* out, char c, ushort h, long l, double d, int4 v, Slice s,
                   global int* nothing) {
  out[0] = c;
  out[1] = h;
  out[2] = l;
  out[3] = as_long(d);
  out[4] = v.x + 10 * v.w;
  out[5] = s.tag;
  out[6] = ((global int*)s.data)[s.count];
  out[7] = nothing == 0;
  ((global int*)s.data)[0] = 77;
}

// Three local arrays that would spoil each other if they overlapped.
kernel void locals(global int* out, local char* a, local int* b) {
  local int own[16];
  int i = get_local_id(0), j = 15 - i;
  own[i] = 10000 * i;
  a[i] = i;
  b[i] = 100 * i;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = own[j] + a[j] + b[j];
}

constant int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
global int launches;
global int stride = 100;
global int* global stride_pointer = &stride;

kernel void variables(global int* out) {
  out[0] = primes[out[0]] + *stride_pointer * launches++;
}

kernel void private_array(global int* out, int stride) {
  volatile int table[5000];
  int id = get_global_id(0);
  for (int i = 0; i < 5000; i += stride) table[i] = id + i;
  out[id] = table[stride * (id % 8)];
}

kernel void print(int i, float f, long l) {
  printf("%d %5u|%-4x|%03hhd %ld %c %s 100%%\n", i, 7, 255, (char)i, l, 'k', "text");
  printf("%.2f %e %g\n", f, f, f);
  printf("%v4hld %.1v2hlf %v3hhu\n", (int4)(i, 1, 2, 3), (float2)(f, 2), (uchar3)(i, 2, 3));
}

__attribute__((reqd_work_group_size(16, 2, 1))) kernel void fixed(global int* out) {
  out[get_global_linear_id()] = get_local_id(1);
}

// What SYCL's `assert` calls.
void __devicelib_assert_fail(const char*, const char*, int, const char*, ulong, ulong, ulong, ulong,
                             ulong, ulong);
global char condition[] = "small", file[] = "file.cpp", function[] = "function";

kernel void assertion(int limit) {
  int i = get_global_id(0);
  if (i >= limit) __devicelib_assert_fail(condition, file, 3, function, i, 0, 0, i, 0, 0);
}

void global_barrier(void);

kernel void whole_grid(global int* out) {
  int i = get_global_id(0), n = get_global_size(0);
  out[i] = i;
  global_barrier();
  out[n + i] = out[n - 1 - i];
}
