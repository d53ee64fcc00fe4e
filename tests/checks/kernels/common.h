#pragma once

// Every kernel takes the same arguments. `in` counts up from 0, and the other buffers start as zeros.
#define GROUP 64
#define KERNEL(name)                                                                             \
  kernel __attribute__((intel_reqd_sub_group_size(16))) void name(                               \
      global const int *in, global int *out, global int *work, global int *flags, int fault)

#define id ((int)get_global_id(0))
#define item ((int)get_local_id(0))
#define group ((int)get_group_id(0))
#define groups ((int)get_num_groups(0))

#define ROLLED __attribute__((opencl_unroll_hint(1)))
#define RELEASE atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device)
#define ACQUIRE atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device)
