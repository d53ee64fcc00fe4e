// On pvc at SIMD 16, the second element is converted from a register halfway through the first.
// miscompiled when optimised
// launch: 48 in groups of 16
KERNEL(NAME) {
    uint id = get_global_id(0);
    float4 v4 = vload4(0, IN(float) + (get_group_id(0) + 16) % 128);
    vstore4(BITS(uint4, v4), 0, OUT(uint, 344));
    v4 = (convert_float4_rte(sqrt(vload4(0, IN(double) + (id) % 128))) - vload4(0, IN(float) + (id) % 128));
    vstore4(BITS(uint4, v4), 0, OUT(uint, 360));
}
