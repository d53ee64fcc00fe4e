// Unoptimised SIMD 32 code for PVC spills with dc0 scratch block messages.
// launch: 52 in groups of 16
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint i0 = 0;
    uint v0 = IN(uint)[(get_group_id(0) + 58) % 128];
    ushort v2 = IN(ushort)[(id / 2 + 88) % 128];
    uchar v5 = IN(uchar)[(id / 2 + 25) % 128];
    uchar a1[4];
    for (int i = 0; i < 4; i++) a1[i] = IN(uchar)[(id + i) % 128];
    i0 = 0;
    do {
        a1[IN(uint)[(id) % 128] % 3] = v5;
        v2 = (ushort)(convert_ushort(a1[(IN(uint)[(id) % 128] + id) % 3]));
        *OUT(ushort, 208) = v2;
        v0 = (uint)(primes[v0 % 16]);
    } while (++i0 < ((vload4(0, IN(uint) + (id) % 128)).s3 + id) % 5);
}
