// On ptl at SIMD 16, the function writes its result to r26 before it last reads `in` from there.
// miscompiled when optimised
// launch: 63 in groups of 63
STACK_CALL half NAME_f0(global const uchar *in, global uchar *out, uint three, uint id, private uint *tally, short v0, ushort v1) {
    uint v2 = IN(uint)[(id * 3 + 105) % 128];
    uchar v3 = IN(uchar)[(id + 23) % 128];
    v3 ^= (uchar)(IN(char)[(id) % 128] < IN(char)[(id + 105) % 128]);
    *OUT(uchar, 176) = v3;
    v0 ^= v0;
    *tally += sub_sat(v2, v2);
    return convert_half_rte(v0);
}
KERNEL(NAME) {
    uint id = get_global_id(0);
    half2 v4 = vload2(0, IN(half) + (id / 2 + 38) % 128);
    { uint sum = id; volatile half result = NAME_f0(in, out, three, id, &sum, IN(short)[(id) % 128], IN(ushort)[(id) % 128]); v4 = (half2)(convert_half(result)); *OUT(uint, 164) += sum; }
}
