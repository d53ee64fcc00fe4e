// chips: pvc bmg
//
// The two ordinary kernels: one elementwise, one with shared local memory and barriers.

kernel void axpy(global const float *restrict x, global const float *restrict y,
                 global float *restrict out)
{
    size_t i = get_global_id(0);
    out[i] = 2.0f * x[i] + y[i];
}

#define GROUP 256

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void reduce(global const float *restrict x, global float *restrict sums)
{
    local float partial[GROUP];
    size_t i = get_local_id(0);
    partial[i] = x[get_global_id(0)];
    __attribute__((opencl_unroll_hint))
    for (size_t stride = GROUP / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < stride) partial[i] += partial[i + stride];
    }
    if (i == 0) sums[get_group_id(0)] = partial[0];
}
