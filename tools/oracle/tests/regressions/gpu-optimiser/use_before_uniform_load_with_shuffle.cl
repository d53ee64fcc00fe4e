// On bmg at SIMD 16, the code stores registers that it has not yet written.
// miscompiled when optimised
// launch: 64 in groups of 64
KERNEL(NAME) {
    uint id = get_global_id(0);
    int v3 = IN(int)[(id * 7 + 70) % 128];
    float3 v4 = vload3(0, IN(float) + (get_group_id(0) + 29) % 128);
    v3 = (int)(convert_int_sat(intel_sub_group_shuffle(IN(float)[(id) % 128], ((uint)(id) + id) % get_sub_group_size())));
    *OUT(int, 188) = v3;
    vstore3(BITS(uint3, v4), 0, OUT(uint, 192));
}
