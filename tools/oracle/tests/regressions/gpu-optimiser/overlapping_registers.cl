// On pvc at SIMD 32, a `sel` in the loop writes r1 and r2, while the lanes that skip the loop
// still need r2.
// miscompiled when optimised
// launch: 64 in groups of 32
SUBROUTINE short NAME_f1(global const uchar *in, global uchar *out, uint three, uint id, private uint *tally, uint v0, uchar v1) {
    uint i2 = 0;
    i2 = 0;
    do {
        v0 ^= IN(uint)[(id) % 128];
    } while (++i2 < (v0 + id) % 5);
    *tally += v0;
    return IN(short)[(id) % 128];
}
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint i0 = 0;
    uint v2 = IN(uint)[(id + 34) % 128];
    long v3 = IN(long)[(id * 3 + 65) % 128];
    long4 v4 = vload4(0, IN(long) + (id + 3) % 128);
    for (i0 = 0; i0 < (IN(uint)[(id) % 128] + id) % 5; i0++) {
        v4 = convert_long4(vload4(0, IN(long) + (id * 3 + 88) % 128) != vload4(0, IN(long) + (id) % 128));
        vstore4(v4, 0, OUT(long, 272));
        { uint sum = id; volatile short result = NAME_f1(in, out, three, id, &sum, IN(uint)[(id) % 128], IN(uchar)[(id) % 128]); v3 = (long)(convert_long(result)); *OUT(uint, 164) += sum; }
        *OUT(long, 304) = v3;
    }
    *OUT(uint, 216) = v2;
    *OUT(long, 224) = v3;
}
