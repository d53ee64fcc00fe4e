// On bmg at SIMD 16, the code stores a constant, whatever the input.
// miscompiled when optimised
// launch: 64 in groups of 32
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint v0 = IN(uint)[(id * 3 + 13) % 128];
    float v2 = IN(float)[(id / 2 + 77) % 128];
    float v3 = IN(float)[(id * 7 + 45) % 128];
    v0 ^= convert_uint_sat_rtp(fmax((float)(as_float((uint)0x4f800000UL)), (float)(-1)));
    v2 = (float)(primes[v0 % 16]);
    v3 = v2;
    *OUT(uint, 204) = BITS(uint, v3);
}
