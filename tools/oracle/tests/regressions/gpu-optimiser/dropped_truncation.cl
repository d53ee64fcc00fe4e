// On pvc at SIMD 32, no instruction converts to an integer: the code compares the half with 0.
// miscompiled when optimised
// launch: 71 in groups of 32
KERNEL(NAME) {
    uint id = get_global_id(0);
    int v1 = IN(int)[(id * 7 + 91) % 128];
    if ((uint)(convert_short_sat_rtz(IN(half)[(id) % 128]) > (short)((float)(as_float((uint)0x0UL)) <= (float)(as_float((uint)0xe38fa153UL))))) {
        *OUT(int, 260) = v1;
    }
}
