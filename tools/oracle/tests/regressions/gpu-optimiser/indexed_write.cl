// On Xe2 and Xe3 the compiler either crashes, or writes the element to one place whatever its index.
// miscompiled when optimised
// launch: 64 in groups of 32
KERNEL(NAME) {
    uint id = get_global_id(0);
    half v4 = IN(half)[(id * 3 + 61) % 128];
    int a1[12];
    for (int i = 0; i < 12; i++) a1[i] = IN(int)[(id + i) % 128];
    a1[IN(uint)[(id) % 128] % 12] = convert_int_sat(IN(uchar)[(id) % 128]);
    v4 = (half)(convert_half(a1[(IN(uint)[(id) % 128] + id) % 12]));
    *OUT(ushort, 292) = BITS(ushort, v4);
}
