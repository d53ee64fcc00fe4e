// The optimised CPU runtime gives work-item 0 a value that host arithmetic does not.
// launch: 58 in groups of 29
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint v0 = IN(uint)[(id * 7 + 5) % 128];
    half v2 = IN(half)[(id * 3 + 52) % 128];
    uint v4 = IN(uint)[(id + 2) % 128];
    v4 = v0;
    v0 ^= (vload4(0, IN(uint) + (get_group_id(0) + 63) % 128))[IN(uint)[(id) % 128] % 4];
    v2 = (half)(convert_half(sub_group_reduce_min(v4)));
    v0 ^= IN(uint)[(id) % 128];
    *OUT(uint, 228) = v0;
}
