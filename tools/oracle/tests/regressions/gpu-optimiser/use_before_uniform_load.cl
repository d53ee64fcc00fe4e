// On pvc at SIMD 16, the code tests v3 for NaN before the message that loads it.
// miscompiled when optimised
// launch: 55 in groups of 16
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint v0 = IN(uint)[(id + 9) % 128];
    float3 v3 = vload3(0, IN(float) + (get_group_id(0) + 39) % 128);
    *OUT(uint, 220) = v0;
    vstore3(BITS(uint3, v3), 0, OUT(uint, 224));
}
