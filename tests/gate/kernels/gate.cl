// chips: bmg pvc

void __builtin_IB_lsc_prefetch_global_uint(const global uint *, int, int);

#define KERNEL(name) __attribute__((intel_reqd_sub_group_size(16))) \
  kernel void name(global uint* a, global uint* b, int n)

// Work-group g reads rows 32g to 32g + 31 of a surface of n rows, in four messages on one line.
KERNEL(rows) {
  uint sum = 0, block[8];
#pragma unroll
  for (int i = 0; i < 4; i++) {
    int2 corner = (int2)(0, get_group_id(0) * 32 + i * 8);
    intel_sub_group_2d_block_read_32b_8r16x1c(a, 64, n, 64, corner, block);
    sum += block[7];
  }
  b[get_global_id(0)] = sum;
}

KERNEL(copy) { b[n] = a[n]; }

// As OpenVINO names its kernels: a template's name, a hash, a part and a stage.
#define POOL(name) KERNEL(name) { a[n] = 1; }
POOL(pool_1803417460185391044_0_0)
POOL(pool_95612877461022319_0_0)
POOL(pool_max_95612877461022319_0_0)

// As SYCL names the kernel demo::Gemm<16, float*>.
KERNEL(_ZTSN4demo4GemmILi16EPfEE) { a[n] = 2; }

// The first store is at fault for any n past a, and the second only for an odd one.
KERNEL(two_lines) {
  a[n] = 3;
  if (n & 1)
    b[n] = 4;
}

KERNEL(race) { a[0] = get_group_id(0); }

// Prefetches past a, and stores there too if n is odd, on one line.
KERNEL(prefetch_or_store) { __builtin_IB_lsc_prefetch_global_uint(a + n, 0, 4); if (n & 1) a[n] = 5; }
