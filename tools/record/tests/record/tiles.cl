// An int8 product and a tf32 one, from each kind of block load, across the surfaces' edges.

kernel __attribute__((reqd_work_group_size(16, 1, 1), intel_reqd_sub_group_size(16)))
void tiles(global char *bytes, global float *floats, global uint *out)
{
    ushort narrow[8];
    uint wide[4], b[8], c[8];
    intel_sub_group_2d_block_read_8b_8r32x1c(bytes, 64, 32, 64, (int2)(40, -1), narrow);
    intel_sub_group_2d_block_read_transform_8b_32r16x1c(bytes, 64, 32, 64, (int2)(4, 3), b);
    int8 whole = intel_sub_group_i8_i8_matrix_mad_k32(as_short8(vload8(0, narrow)), as_int8(vload8(0, b)), (int8)7);
    vstore8(as_uint8(whole), 0, c);
    intel_sub_group_2d_block_write_32b_8r16x1c(out, 64, 16, 64, (int2)(0, 0), c);

    intel_sub_group_2d_block_read_32b_8r8x1c(floats, 64, 32, 64, (int2)(9, 2), wide);
    intel_sub_group_2d_block_read_transpose_32b_16r8x1c(floats, 64, 32, 64, (int2)(1, 18), b);
    float8 real = intel_sub_group_tf32_tf32_matrix_mad_k8(as_float4(vload4(0, wide)), as_float8(vload8(0, b)), (float8)1);
    vstore8(as_uint8(real), 0, c);
    intel_sub_group_2d_block_write_32b_8r16x1c(out, 64, 16, 64, (int2)(1, 9), c);
}
