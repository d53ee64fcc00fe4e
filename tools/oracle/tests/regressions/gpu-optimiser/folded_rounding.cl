// On bmg at SIMD 32, the result is the cosine of the constant rounded to nearest, not down.
// miscompiled when optimised
// launch: 75 in groups of 32
STACK_CALL int NAME_f0(global const uchar *in, global uchar *out, uint three, uint id, private uint *tally, char v0, int v1) {
    *tally += IN(uint)[(id) % 128];
    return v1;
}
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint i0 = 0;
    uint v0 = IN(uint)[(id + 40) % 128];
    int v1 = IN(int)[(id / 2 + 4) % 128];
    char v2 = IN(char)[(id + 98) % 128];
    ulong a1[12];
    for (int i = 0; i < 12; i++) a1[i] = IN(ulong)[(id + i) % 128];
    { float x = cos(convert_float_rtn((int)(as_int((uint)0x365344eUL)))); *OUT(uint, 8) = BITS(uint, x); }
    i0 = 0;
    do {
        { uint sum = id; volatile int result = NAME_f0(in, out, three, id, &sum, convert_char(v0), v1); v2 = (char)(convert_char(result)); *OUT(uint, 164) += sum; }
    } while (++i0 < (get_group_id(0) + three) % 5);
    a1[v0 % 12] = IN(ulong)[(id) % 128];
    v2 = (char)(convert_char(a1[((uint)(v1 >= v1) + id) % 12]));
    *OUT(char, 248) = v2;
}
