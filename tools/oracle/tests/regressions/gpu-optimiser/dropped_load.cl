// On ptl at SIMD 32, the code has no load, and stores registers that nothing writes.
// miscompiled when optimised
// launch: 34 in groups of 34
KERNEL(NAME) {
    uint id = get_global_id(0);
    ulong2 v2 = vload2(0, IN(ulong) + (id + 38) % 128);
    v2 = as_ulong2(vload8(0, IN(ushort) + (id) % 128));
    vstore2(v2, 0, OUT(ulong, 240));
}
